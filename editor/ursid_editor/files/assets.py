"""Adding, renaming and deleting assets, each as one change that can be undone.

They go by the saved files, and write nothing. The caller can show the change, see that none of its `files` has
unsaved text, and give it to `ProjectFiles.commit`, which refuses it if any has changed meanwhile.
"""

import re

from ursid.editing.header import get_key, remove_dependency
from ursid.errors import ProjectError, UrsidError, errors_in, first_few
from ursid.project.asset import Asset
from ursid.ranges import edited
from ursid_editor.files.changes import NO_FILE, Change, FileChange
from ursid_editor.files.moving import give_name
from ursid_editor.files.naming import check_name
from ursid_editor.files.plans import Plan
from ursid_editor.files.project_files import ProjectFiles
from ursid_editor.files.references import References
from ursid_editor.files.saved import SavedPipeline
from ursid_editor.files.templates import NewKind, template, warehouse_for
from ursid_editor.project.open_project import OpenPipeline


def add_asset(files: ProjectFiles, pipeline: OpenPipeline, kind: NewKind, name: str, upstream: str = "") -> Change:
    """With an `upstream`, given by its file or its name, the new asset depends on that and reads its table."""
    saved, name = SavedPipeline(files, pipeline), name.strip()
    above = saved.asset(upstream) if upstream else None
    warehouse = warehouse_for(saved, above)
    check_name(name, saved.loaded, None if kind == "sensor" else warehouse.platform)
    texts = template(saved, kind, name, warehouse, above)
    file, loaded = next(iter(texts)), saved.loaded_with(texts)
    if taken := next((each for each in texts if files.exists(each)), None):
        raise UrsidError(f"{taken} is there already.", "Choose another name.")
    if problems := errors_in(each for each in loaded.problems if each.file == file):
        raise ProjectError(problems)
    if name not in loaded.pipeline.by_name:
        raise UrsidError(f"Ursid would not look for an asset at {file}.", "Choose another name.")
    parts = tuple(FileChange(each, NO_FILE, new=text) for each, text in texts.items())
    return Change(f"Add {name}", parts, file=file)


def rename_asset(files: ProjectFiles, pipeline: OpenPipeline, asset: str, name: str) -> Change:
    """The asset is given by its file or its name. All that refers to it follows, in other pipelines too."""
    plan, name = Plan(saved := SavedPipeline(files, pipeline)), name.strip()
    old = saved.asset(asset)
    if name == old.name:
        raise UrsidError(f"`{name}` is its name already.", "Type another.")
    references = References(plan, old, name)
    check_name(name, saved.loaded, saved.pipeline.platform_of(old) if references.renames_a_table else None)
    # Of two assets with one name, nothing says which is meant, so the other keeps the references.
    if sum(each.name == old.name for each in saved.pipeline.assets) == 1:
        references.follow()
        if references.renames_a_table:
            plan.notes.append(f"{_stays(old)} {_begins_empty(old, name)}")
        _note_dependents(plan, old)
    file = give_name(plan, old, name)
    _note_mentions(plan, old)
    return plan.change(f"Rename {old.name} to {name}", file)


def delete_asset(files: ProjectFiles, pipeline: OpenPipeline, asset: str) -> Change:
    """With the files that only it uses. One whose header cannot be read is given by its file."""
    plan = Plan(saved := SavedPipeline(files, pipeline))
    if not saved.find(asset) and any(each.file == asset for each in saved.loaded.problems):
        plan.delete(asset)
        return plan.change(f"Delete {asset}")
    old = saved.asset(asset)
    others = [each for each in saved.pipeline.assets if each is not old]
    in_use = {each.origin.code_file for each in others}
    code = old.origin.code_file if old.origin.code_file.startswith(f"{saved.folder}/") else ""
    for file in filter(None, {old.origin.file, "" if code in in_use else code, saved.own_data_file(old)}):
        plan.delete(file)
    if not any(each.name == old.name for each in others):
        plan.notes += [_stays(old)] if old.is_materialized else []
        _without_dependents(plan, old, others)
        _note_mentions(plan, old)
    return plan.change(f"Delete {old.name}")


def _without_dependents(plan: Plan, old: Asset, others: list[Asset]) -> None:
    names = [name for name in (old.name, old.uri) if name]
    dependents = [each for each in others if any((link.asset or link.uri) in names for link in each.depends)]
    for file in (each.origin.file for each in dependents):
        if text := plan.text_of(file):
            plan.write(file, edited(text, remove_dependency(file, text, *names)))
    _note_dependents(plan, old)


def _stays(asset: Asset) -> str:
    kind = "view" if asset.materialization.type == "view" else "table"
    return f"The {kind} `{asset.name}` stays in the warehouse, if it has been built."


def _begins_empty(old: Asset, name: str) -> str:
    if old.materialization.strategy.is_incremental:
        return f"`{name}` will not have its earlier rows, unless you copy them or run a backfill."
    return f"`{name}` has none until it runs."


def _note_dependents(plan: Plan, old: Asset) -> None:
    """Those whose `depends` gives the name by a template."""
    pipeline = plan.saved.pipeline
    templated = [
        f"{each.origin.file}:{each.line('depends')}"
        for each in pipeline.assets
        if any(link.asset == old.name for link in each.depends)
        and "{{" in str(plan.text_of(file := each.origin.file) and get_key(file, plan.text_of(file), ("depends",)))
    ]
    if templated:
        plan.notes.append(f"A template in `depends` may still give `{old.name}`, at {first_few(templated)}.")


def _note_mentions(plan: Plan, old: Asset) -> None:
    """A comment, a template or a string in a program may or may not mean the asset, so the user is to look."""
    pipeline = plan.saved.pipeline
    own = (file for each in pipeline.assets for file in (each.origin.file, each.origin.code_file))
    broken = (each.file for each in errors_in(plan.saved.loaded.problems))
    for file in (pipeline.file, *pipeline.macros, *own, *broken):
        plan.text_of(file)
    name = re.compile(rf"(?<![\w-]){re.escape(old.name)}(?![\w-]|\.(csv|parquet|json|sql|py))", re.IGNORECASE)
    places = [
        f"{file}:{number}"
        for file, text in plan.texts().items()
        for number, line in enumerate(text.split("\n"), 1)
        if name.search(line)
    ]
    if places:
        plan.notes.append(f"`{old.name}` is still mentioned at {first_few(sorted(places))}.")
    if plan.passed_over:
        plan.notes.append(f"The editor cannot open {first_few(sorted(plan.passed_over))}, so look there yourself.")
