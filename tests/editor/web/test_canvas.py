"""The canvas, in a browser."""

from playwright.sync_api import expect

from support.servers import eventually

SQL = "/* @bruin\ntype: duckdb.sql  # why not\n{}materialization: {{type: table}}\n@bruin */\n{}\n"


def write(project, name, body, header=""):
    return project.write(f"assets/{name.replace('.', '/')}.sql", SQL.format(header, body))


def asset(page, name):
    return page.locator(".asset").filter(has=page.get_by_text(name, exact=True))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def at_rest(page):
    page.wait_for_function("() => !document.querySelector('.sheet').getAnimations().length")


def test_it_shows_states_and_problems_and_its_edges_can_be_changed(duck, edit, page):
    write(duck, "s.a", "select 1 as id")
    b = write(duck, "s.b", "select * from s.a", "depends: [s.a]\n")
    duck.run()
    b.write_text(b.read_text() + "where id > 0\n")
    c = write(duck, "s.c", "select id from s.a", "depends:\n  - uri: crm://people\n")
    write(duck, "s.broken", "select 1", "name: s.<b>odd</b>\ndepends: [oops\n")
    duck.write("crm/pipeline.yml", "name: crm")
    duck.write("crm/assets/people.asset.yml", "{name: crm.people, type: empty, uri: 'crm://people'}")
    before = c.read_text()

    with edit(expected=["422"]):
        button(page, "Canvas").click()
        expect(asset(page, "s.a")).to_contain_text("Fresh")
        expect(asset(page, "s.b")).to_contain_text("Stale: the code changed")
        expect(asset(page, "s.c")).to_contain_text("Missing")
        expect(asset(page, "crm.people")).to_contain_text("in crm")
        expect(asset(page, "s.<b>odd</b>").get_by_role("img", name="1 error")).to_be_visible()
        page.get_by_role("group", name="Legend").get_by_role("button", name="1 stale").click()
        expect(page.locator(".asset:not([data-dimmed]) strong")).to_have_text(["s.b"])
        page.get_by_role("button", name="1 stale").click()

        place = asset(page, "s.c").bounding_box()
        expect(page.locator(".edges .dashed")).to_have_count(1)
        button(page, "Declare that s.c depends on s.a").click()
        expect(page.locator(".edges .dashed")).to_have_count(0)
        assert c.read_text() == before.replace("people\n", "people\n  - s.a\n")
        assert asset(page, "s.c").bounding_box() == place

        asset(page, "s.b").hover()
        button(page, "Connect from s.b").drag_to(asset(page, "s.c"))
        expect(page.locator(".edges path:not(.near)")).to_have_count(4)
        assert "  - s.b\n" in c.read_text()

        at_rest(page)
        asset(page, "s.c").click()
        button(page, "Remove the dependency of s.c on s.b").press("Enter")
        expect(page.get_by_text("no longer depends on")).to_be_visible()
        assert "s.b" not in c.read_text()
        page.keyboard.press("Control+z")
        eventually(lambda: "  - s.b\n" in c.read_text())

        page.get_by_label("Find an asset").fill("s.a")
        page.keyboard.press("Enter")
        expect(asset(page, "s.a")).to_have_attribute("aria-current", "true")
        asset(page, "s.a").press("c")
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Asset").fill("s.c")
        button(dialog, "Connect").click()
        expect(dialog).to_contain_text("would close a circle")
        dialog.get_by_label("Asset").fill("crm:crm.people")
        button(dialog, "Connect").click()
        expect(dialog).to_be_hidden()
        assert "uri: crm://people" in (duck.root / "assets/s/a.sql").read_text()


def test_assets_are_added_renamed_and_deleted_without_losing_unsaved_text(duck, edit, page):
    dialog, clean = page.get_by_role("dialog"), duck.root / "assets/s/clean.sql"

    def add(kind, name):
        dialog.locator("label", has=page.get_by_role("radio", name=kind)).click()
        dialog.get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        expect(asset(page, name)).to_have_attribute("aria-current", "true")

    with edit() as editor:

        def type_in(file, more):
            buffer = editor.get("/buffer", file=file)
            editor.post("/buffer", file=file, text=buffer["text"] + more, base=buffer["base"], revision="", writer="")

        button(page, "Canvas").click()
        button(page, "Add asset").click()
        add("Seed", "s.raw")
        expect(page.locator(".canvas:focus-within")).to_be_visible()
        page.keyboard.press("d")
        add("SQL", "s.clean")
        expect(page.locator(".edges path:not(.near)")).to_have_count(1)

        type_in("assets/s/clean.sql", "-- unsaved\n")
        at_rest(page)
        asset(page, "s.raw").click()
        expect(asset(page, "s.raw")).to_have_attribute("aria-current", "true")
        page.keyboard.press("F2")
        dialog.get_by_label("New name").fill("s.people")
        expect(dialog).to_contain_text("assets/s/clean.sql")
        expect(button(dialog, "Rename")).to_be_disabled()
        button(dialog, "Save them").click()
        expect(dialog.locator("ins", has_text="from s.people")).to_be_visible()
        assert "s.people" not in clean.read_text()
        button(dialog, "Rename").click()
        expect(asset(page, "s.people")).to_have_attribute("aria-current", "true")
        assert "from s.people" in clean.read_text()
        assert "-- unsaved" in clean.read_text()

        type_in("assets/s/clean.sql", "-- last words\n")
        at_rest(page)
        asset(page, "s.clean").click()
        expect(asset(page, "s.clean")).to_have_attribute("aria-current", "true")
        page.keyboard.press("Delete")
        button(dialog, "Save and delete").click()
        expect(page.get_by_text("Deleted")).to_be_visible()
        assert not clean.exists()
        button(page, "Undo").click()
        expect(asset(page, "s.clean")).to_have_attribute("aria-current", "true")
        assert "-- last words" in clean.read_text()

        button(page, "Delete").click()
        expect(asset(page, "s.clean")).to_be_hidden()
        page.reload()
        button(page, "Recently deleted").click()
        button(dialog, "Restore").click()
        expect(asset(page, "s.clean")).to_be_visible()

        renaming = {"file": "assets/s/clean.sql", "name": "s.tidy"}
        seen = editor.post("/assets/rename", **renaming)["digest"]
        duck.write("assets/s/more.sql", SQL.format("depends: [s.clean]\n", "select * from s.clean"))
        editor.post("/assets/rename", 409, **renaming, seen=seen)
    duck.run()
