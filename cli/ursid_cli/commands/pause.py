"""The commands that hold back a pipeline's schedule or a backfill, and let it go on."""

from typing import Annotated

from typer import Argument, Option

from ursid_cli import options
from ursid_cli.run_store import opened_store

Target = Annotated[str, Argument(metavar="PIPELINE|BACKFILL", help="A name, NAME@VARIANT, or a backfill's id.")]
OnlyIn = Annotated[str, Option("--environment", "--env", "-e", metavar="NAME", help="Only there. [default: in all]")]


def pause(
    target: Target,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the others to read.")] = "",
    environment: OnlyIn = "",
    state: options.StateUrl = None,
) -> None:
    """Stop a pipeline's schedule, or a backfill, until it is resumed."""
    from ursid_cli import pausing

    here = pausing.scopes_here()
    with opened_store(state, may_be_new=bool(here)) as store:
        pausing.pause(store, pausing.meant_by(target, environment, here, store), reason)


def resume(target: Target, environment: OnlyIn = "", state: options.StateUrl = None) -> None:
    """Let a paused pipeline or backfill go on."""
    from ursid_cli import pausing

    here = pausing.scopes_here()
    with opened_store(state, may_be_new=bool(here)) as store:
        pausing.resume(store, pausing.meant_by(target, environment, here, store))
