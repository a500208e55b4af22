"""What the user is asked before a command goes on."""

import typer

from ursid.errors import UrsidError
from ursid.production import looks_like_production


def confirm_production(environment: str, force: bool = False) -> None:
    if looks_like_production(environment) and not force:
        try:
            typer.confirm(f"`{environment}` looks like production. Run there?", abort=True, err=True)
        except typer.Abort:
            raise UrsidError(f"Nothing was run in `{environment}`.", "Answer y, or give --force.") from None
