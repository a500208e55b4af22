"""The type check of a project on disk."""

from ursid.requesting import new_request
from ursid.typecheck.checking import TypeCheck
from ursid.workspace import Workspace


def type_check(project, seen=None):
    workspace = Workspace.around(project.root / "pipeline.yml", None)
    loaded, run = workspace.load(new_request())
    assert not [each for each in loaded.problems if each.severity == "error"]
    return TypeCheck(run, workspace.root, seen or {})


def marked(project, file, place):
    text = (project.root / file).read_text()
    return text[slice(*place.offsets(text))]
