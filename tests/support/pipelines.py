"""A project with several pipelines."""

import shutil

from support.projects import Project


def add_pipeline(project, name, **settings):
    """A pipeline in a folder of that name, which shares the project's config file."""
    pipeline = Project(project.root / name, project.warehouse, project.variables)
    (pipeline.root / ".bruin.yml").unlink()
    pipeline.pipeline(name=name, **settings)
    return pipeline


def split(project, *names):
    """Gives the project those pipelines, in place of the one at its root."""
    (project.root / "pipeline.yml").unlink()
    shutil.rmtree(project.root / "assets")
    return [add_pipeline(project, name) for name in names]


def on(*uris):
    return [{"uri": uri} for uri in uris]
