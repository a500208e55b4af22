"""The properties panel in a browser, and the changes that it asks for."""

import pytest
from playwright.sync_api import expect

from support.servers import eventually
from ursid.editing.header import get_key
from ursid.errors import UrsidError
from ursid_editor.web.header_changes import Change, changed

FILE = "assets/s/orders.sql"
ORDERS = """\
/* @bruin
type: duckdb.sql   # stays as it is
materialization:
  type: table
@bruin */
select id, cast(total as double) as amount from s.raw
"""


@pytest.mark.parametrize(("label", "written"), [("Description", "Typed, and not left"), ("Tags", ["typed"])])
def test_a_shortcut_acts_on_what_is_still_being_typed_in_a_field(duck, edit, page, label, written):
    duck.write(FILE, ORDERS.replace("from s.raw", "from (select 1 as id, 2 as total)"))
    with edit(FILE):
        page.locator(".properties").get_by_label(label).fill("".join(written))
        page.keyboard.press("Control+Shift+Enter")
        expect(page.get_by_label("Outcome")).to_contain_text("succeeded", ignore_case=True)
        assert get_key(FILE, (duck.root / FILE).read_text(), (label.lower(),)) == written


def test_the_panel_edits_the_header(duck, edit, page):
    duck.pipeline(default={"tags": ["shop"], "description": "From <i>above</i>"})
    duck.sql("s.raw", "select 1 as id, 2 as total")
    duck.write("assets/s/wait.asset.yml", "type: duckdb.sensor.table\nparameters:\n  table: s.raw\n")
    path, panel = duck.write(FILE, ORDERS.replace("\n", "\r\n").encode()), page.locator(".properties")

    def holds(value, *key):
        eventually(lambda: get_key(FILE, path.read_text(), key) == value)

    def enter(label, text):
        panel.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    def press(name):
        panel.get_by_role("button", name=name, exact=True).click()

    with edit(FILE) as editor:
        expect(panel.get_by_label("Description")).to_have_value("From <i>above</i>")
        expect(panel.locator(".from-default")).to_have_count(2)
        panel.get_by_label("Tags").press_sequentially("one\ntwo\nthree\n")
        holds(["one", "two", "three"], "tags")
        press("Remove two")
        holds(["one", "three"], "tags")

        panel.get_by_label("Description").fill("Half")
        duck.sql("s.other", "select 1 as n")
        expect(page.locator(".asset", has_text="s.other")).to_be_visible()
        page.keyboard.type(" a: thought #1")
        page.keyboard.press("Tab")
        holds("Half a: thought #1", "description")

        expect(panel.get_by_label("Incremental key")).to_be_hidden()
        panel.get_by_label("Strategy").select_option("time_interval")
        expect(panel.get_by_label("Time granularity")).to_be_visible()
        panel.get_by_label("Strategy").select_option("merge")
        enter("Primary key", "id")
        holds([{"name": "id", "primary_key": True}], "columns")

        panel.get_by_role("link", name="Columns").click()
        press("Declare amount")
        panel.get_by_label("Update on merge: amount").check()
        holds({"name": "amount", "type": "double", "update_on_merge": True}, "columns", 1)
        enter("Add a column", "old")
        panel.get_by_label("Name of old").fill("new")
        page.keyboard.press("Tab")
        page.keyboard.type("date\n")
        holds({"name": "new", "type": "date"}, "columns", 2)
        press("Remove new")
        holds(None, "columns", 2)

        panel.get_by_role("link", name="Checks").click()
        panel.get_by_label("Column", exact=True).select_option("amount")
        panel.get_by_label("Check", exact=True).select_option("min")
        enter("Value", "0")
        panel.get_by_label("Blocking: min on amount").uncheck()
        holds([{"name": "min", "value": 0, "blocking": False}], "columns", 1, "checks")
        enter("Name a new custom check", "has rows")
        enter("Expected result of has rows", "3")
        holds(3, "custom_checks", 0, "value")
        expect(code := page.locator(".cm-content")).to_contain_text("value: 3")
        code.press("Control+z")
        expect(panel.get_by_label("Expected result of has rows")).to_have_value("0")
        code.press("Control+s")
        holds(0, "custom_checks", 0, "value")

        panel.get_by_role("link", name="Lineage").click()
        expect(panel.locator(".sources")).to_contain_text("s.raw.total")
        press("Declare s.raw")
        enter("Add an upstream", "s.wait")
        holds(["s.raw", "s.wait"], "depends")
        assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")
        assert set(ORDERS.splitlines()) <= set(path.read_text().splitlines())

        saved, buffer = path.read_text(), editor.get("/buffer", file=FILE)
        editor.post("/buffer", file=FILE, text=f"{saved}-- unsaved\n", base=buffer["base"], revision="", writer="")
        press("Remove s.raw")
        expect(panel.get_by_text("Read, not declared")).to_be_visible()
        text = editor.get("/buffer", file=FILE)["text"]
        assert (get_key(FILE, text, ("depends",)), text.endswith("-- unsaved\n")) == (["s.wait"], True)
        assert path.read_text() == saved

        panel.get_by_role("link", name="s.wait").click()
        expect(panel.get_by_role("region", name="Downstream")).to_contain_text("s.orders")
        panel.get_by_role("link", name="General").click()
        enter("Poke interval", "5")
        eventually(lambda: (duck.root / "assets/s/wait.asset.yml").read_text().endswith("  poke_interval: 5\n"))


def after(text, do, *path, **more):
    return changed("a.asset.yml", text, Change(do=do, path=list(path), **more))


def test_a_change_finds_its_item_by_name():
    text = "columns:\n  - name: a\n  - name: B\n    checks: [{name: min, value: 1}, {name: min, value: 2}]\n"
    second = ("columns", {"name": "b"}, "checks", {"name": "min", "nth": 1}, "value")
    assert after(text, "set", *second, value="7", is_plain=True) == text.replace("2", "7")
    assert after(text, "remove", "columns", {"name": "gone"}, "type") == text
    assert after(text, "add", "columns", value={"name": "A"}) == text
    with pytest.raises(UrsidError, match="is taken"):
        after(text, "set", "columns", {"name": "a"}, "name", value="b")


@pytest.mark.parametrize(("typed", "read"), [("1.5", 1.5), ("007", "007"), ("0.1234567890123456789", None)])
def test_a_typed_value_is_never_rounded(typed, read):
    text = after("type: empty\n", "set", "parameters", "n", value=typed, is_plain=True)
    assert get_key("a.asset.yml", text, ("parameters", "n")) == (read or typed)
