"""Writing and running assets in a browser."""

import shutil

from playwright.sync_api import expect

from support.editors import editing
from support.servers import eventually


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def code(page):
    return page.locator(".cm-content")


def append(page, text):
    code(page).press("Control+End")
    page.keyboard.insert_text(text)


def test_a_newcomer_goes_from_an_empty_folder_to_a_table(duck, page, edit):
    shutil.rmtree(duck.root)
    duck.root.mkdir()
    results, files = page.get_by_role("region", name="Results"), page.get_by_role("region", name="Files")
    with edit() as editor:
        button(page, "Start a pipeline").click()
        button(files, "visits_by_country.sql").click()
        button(results, "Materialize").click()
        expect(page.get_by_role("dialog")).to_contain_text("Build 2 missing upstreams first")
        button(page.get_by_role("dialog"), "Materialize").click()
        expect(results.get_by_role("log")).to_contain_text("3 succeeded")
        expect(results.get_by_label("Outcome")).to_have_text("Succeeded")
        assert editor.get("/runnable", file="assets/mart/visits_by_country.sql")["unbuilt"] == []
        assert editor.get("/runnable", file="assets/raw/countries.csv")["name"] == "raw.countries"

        code(page).get_by_text("raw.visits").last.hover(position={"x": 60, "y": 8})
        expect(page.locator(".cm-tooltip-hover")).to_contain_text("raw.visits")
        append(page, "having max(countries.cde) > ''")
        results.get_by_role("tab", name="Problems").click()
        expect(results.get_by_role("list", name="Problems")).to_contain_text("Did you mean code?")
        expect(page.locator(".cm-lintRange")).to_contain_text("cde")
        page.keyboard.press("Escape")
        code(page).press("Control+z")
        append(page, "having max(countries.co")
        page.keyboard.press("Control+Space")
        page.locator(".cm-tooltip-autocomplete").get_by_role("option", name="code").click()
        append(page, ") = 'KE'")
        expect(results).to_contain_text("No problems")
        button(results, "Save and inspect").click()
        expect(results.get_by_role("table", name="Rows").get_by_role("row")).to_have_text(
            ["countrytextvisitsinteger", "1Kenya30"]
        )
        assert "Peru" in duck.ursid("query --connection duckdb-default --query 'from mart.visits_by_country'")

        code(page).get_by_text("from raw.visits").click(position={"x": 90, "y": 8}, modifiers=["Control"])
        expect(code(page)).to_contain_text("def materialize")
        expect(results).to_contain_text("side effects do happen")
        append(page, "import requests\n")
        page.get_by_label("Missing package").get_by_role("button").click()
        expect(page.get_by_label("Missing package")).to_have_count(0)
        page.keyboard.press("Control+p")
        page.get_by_placeholder("Find a file").fill("requirements")
        page.keyboard.press("Enter")
        expect(code(page)).to_have_text("requests")

        page.set_viewport_size({"width": 390, "height": 844})
        for name in ("Window", "Variables", "Environment"):
            expect(page.get_by_label(name, exact=True)).to_be_in_viewport(ratio=1)


def test_unit_tests_run_with_one_key_and_production_asks_first(duck, page, edit):
    duck.write(".bruin.yml", (duck.root / ".bruin.yml").read_text().replace("  default:", "  prod:"))
    test = {"name": "it adds up", "expected": {"rows": [{"total": 3}]}}
    duck.sql("s.t", "select 1 + 1 as total", unit_tests=[test])
    with edit("assets/s.t.sql") as editor:
        code(page).press("F4")
        rows = page.get_by_role("list", name="Unit tests").get_by_role("row")
        expect(rows).to_have_text(["total", "expected3", "got2"])
        page.keyboard.press("Control+Shift+Enter")
        expect(button(page.get_by_role("dialog"), "Materialize in prod")).to_be_visible()
        button(page.get_by_role("dialog"), "Close").click()
        assert [each["action"] for each in editor.get("/jobs", file="assets/s.t.sql")["results"]] == ["test"]


def test_no_text_is_lost_to_the_disk_another_tab_or_a_restart(duck, page):
    file = duck.write("notes.sql", b"one\r\ntwo\r\nthree\r\nfour")
    saving, lines = page.get_by_label("Saving"), page.locator(".cm-line")

    def await_draft(editor, ending):
        eventually(lambda: page.evaluate("sessionStorage.length") == 0)
        assert editor.get("/buffer", file="notes.sql")["text"].endswith(ending)

    def change_outside(old, new):
        duck.write(".next", file.read_bytes().replace(old, new)).replace(file)

    with editing(duck) as editor:
        page.goto(editor.address("notes.sql"))
        expect(lines.first).to_have_text("one")
        change_outside(b"one", b"ONE")
        expect(lines.first).to_have_text("ONE")

        append(page, " mine")
        await_draft(editor, " mine")
        page.reload()
        expect(lines.last).to_have_text("four mine")
        change_outside(b"two", b"TWO")
        expect(page.get_by_role("alert")).to_contain_text("changed on disk too")
        expect(page.locator(".cm-deletedChunk").first).to_contain_text("TWO")
        page.keyboard.press("Control+s")
        expect(page.get_by_label("Notice")).to_contain_text("was not saved")
        button(page, "Merge").click()
        page.keyboard.press("Control+s")
        expect(saving).to_have_text("Saved")
        assert file.read_bytes() == b"ONE\r\nTWO\r\nthree\r\nfour mine"

        append(page, " again")
        change_outside(b"mine", b"theirs")
        button(page, "Take theirs").click()
        expect(lines.last).to_have_text("four theirs")
        button(page.get_by_label("Notice"), "Undo").click()
        expect(lines.last).to_have_text("four mine again")

        # This tab's typing is held up on its way, while another tab's arrives.
        other = page.context.new_page()
        other.goto(editor.address("notes.sql"))
        expect(code(other)).to_contain_text("again")
        await_draft(editor, "again")
        page.route("**/api/buffer", lambda route: route.abort())
        append(page, " here")
        append(other, " there")
        eventually(lambda: other.evaluate("sessionStorage.length") == 0)
        page.unroute("**/api/buffer")
        append(page, "!")
        expect(page.get_by_role("alert").filter(has_text="in another tab")).to_be_visible()
        button(page, "Keep mine").click()
        expect(code(other)).to_contain_text("again here!")

    with editing(duck) as restarted:
        page.goto(restarted.address("notes.sql"))
        expect(lines.last).to_have_text("four mine again here!")
        expect(saving).to_have_text("Unsaved")
        restarted.ask("GET", "/api/project", 401, {"Authorization": f"Bearer {editor.token}"})


def test_a_missing_upstream_is_found_behind_a_sensor(duck):
    duck.sql("s.raw", "select 1 as n")
    duck.yaml("s.wait", "sensor.table", depends="s.raw", parameters={"table": "s.raw"})
    duck.sql("s.report", "select 2 as n", depends="s.wait")
    with editing(duck) as editor:
        assert editor.get("/runnable", file="assets/s.report.sql")["unbuilt"] == ["s.raw"]
