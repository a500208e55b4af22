"""When a cell of a backfill's grid may be green: its rows are published, and its checks have passed."""

from ursid.project.asset import Kind
from ursid.project.checks import checks_of
from ursid.runs import RunSpec


def partly_run(run: RunSpec) -> set[str]:
    """The assets of which `--only` leaves out the write or the checks, so that all steps can succeed without that."""
    parts = run.request.parts
    return {
        asset.name
        for asset in run.pipeline.assets
        if ("main" not in parts and asset.kind is not Kind.MARKER) or ("checks" not in parts and checks_of(asset))
    }
