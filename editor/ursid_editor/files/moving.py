"""Giving an asset its new name: by its `name`, or by moving its file where the name comes from that."""

import posixpath
import re

from ursid.editing.header import get_key, set_key
from ursid.errors import UrsidError
from ursid.project.asset import Asset, Kind
from ursid.project.layout import is_source
from ursid.project.python_code import PythonCode
from ursid.project.requirements import Requirements
from ursid.ranges import edited
from ursid_editor.files.plans import Plan
from ursid_editor.files.saved import data_file_of

_SUFFIX = re.compile(r"(\.asset)?\.\w+$")


def give_name(plan: Plan, asset: Asset, name: str) -> str:
    """Gives the file that the asset will have."""
    file = asset.origin.file
    # Raises for one that the editor leaves alone.
    plan.saved.files.read(file)
    written = get_key(file, plan.text_of(file), ("name",))
    if written is not None and str(written) != asset.name:
        cause = "This name comes from a template, so each variant may have its own."
        raise UrsidError(cause, "Change it in the file's text.", file, asset.line("name"))
    place = _place_for(asset, name, plan.saved.folder)
    reason = "" if written is not None else _reason_to_stay(plan, asset, place)
    if written is not None or reason or "." not in name or name.endswith(".asset") or not is_source(place):
        _set(plan, file, ("name",), name)
        plan.notes += [f"{file} stays where it is and gets a `name`, since {reason}."] if reason else []
        return file
    if data := data_file_of(asset):
        _with_data(plan, asset, data, place)
    plan.move(file, place)
    return place


def _place_for(asset: Asset, name: str, folder: str) -> str:
    """If its file's own name has dots, as in assets/shop.orders.sql, the new one has them too."""
    below = asset.origin.file.removeprefix(f"{folder}/")
    suffix = found[0] if (found := _SUFFIX.search(below)) else ""
    has_dots = "." in posixpath.basename(below).removesuffix(suffix)
    return posixpath.join(folder, *name.split(".", below.count("/") if has_dots else -1)) + suffix


def _reason_to_stay(plan: Plan, asset: Asset, place: str) -> str:
    file, root = asset.origin.file, plan.saved.files.root
    changes_folder = posixpath.dirname(place) != posixpath.dirname(file)
    if file != asset.origin.code_file or re.search(r"/asset\.ya?ml$|\.task\.ya?ml$", file):
        return "it belongs with the files beside it"
    if changes_folder and asset.kind is Kind.SEED and str(asset.parameters.get("path")).startswith("{"):
        return "its `path` is a template"
    if asset.kind is not Kind.PYTHON:
        return ""
    others = (each for each in plan.saved.pipeline.assets if each.kind is Kind.PYTHON and each is not asset)
    if any(root / file in PythonCode(each, root).modules for each in others):
        return "another asset imports it"
    if not changes_folder:
        return ""
    code = PythonCode(asset, root)
    if Requirements.near(place, root) != code.requirements:
        return "it would have other requirements in the new folder"
    shared = root / posixpath.commonpath([file, place])
    has_neighbours = any(
        path != root / file and shared in path.parents and path.parent != shared for path in code.modules
    )
    if has_neighbours or re.search(r"__file__|from\s+\.", plan.text_of(file)):
        return "its code depends on its folder"
    return ""


def _with_data(plan: Plan, seed: Asset, data: str, place: str) -> None:
    folder, old_folder = posixpath.dirname(place), posixpath.dirname(seed.origin.file)
    if plan.saved.own_data_file(seed):
        old, new = (_SUFFIX.sub("", posixpath.basename(each)) for each in (seed.origin.file, place))
        inner, name = posixpath.split(posixpath.relpath(data, old_folder))
        moved = posixpath.join(folder, inner, new + name.removeprefix(old) if name.startswith(f"{old}.") else name)
        if moved != data:
            plan.move(data, data := moved)
    path, written = posixpath.relpath(data, folder), str(seed.parameters["path"])
    if path != posixpath.normpath(written):
        is_dotted = written.startswith("./") and not path.startswith("../")
        _set(plan, seed.origin.file, ("parameters", "path"), "./" * is_dotted + path)


def _set(plan: Plan, file: str, path: tuple[str, ...], value: str) -> None:
    plan.write(file, edited(text := plan.text_of(file), set_key(file, text, path, value)))
