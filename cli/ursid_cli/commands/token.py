"""The commands that make, list and revoke the tokens of a server's API."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ursid.errors import UrsidError
from ursid_cli import options
from ursid_cli.run_store import opened_store
from ursid_coordinator.store.roles import Role

if TYPE_CHECKING:
    from ursid_coordinator.store.tokens import Tokens

token = typer.Typer(help="Make, list and revoke the tokens of the server.", no_args_is_help=True)


@contextmanager
def _tokens(state: str | None, *, checks_for_a_server: bool = False) -> Iterator["Tokens"]:
    from ursid.project.layout import find_pipelines, find_root
    from ursid_coordinator.store.servers import live_offers
    from ursid_coordinator.store.tokens import Tokens

    is_a_project = False
    with suppress(UrsidError):
        is_a_project = bool(find_pipelines(find_root(Path.cwd())))
    with opened_store(state, may_be_new=is_a_project) as store:
        yield Tokens(store.database)
        if checks_for_a_server and not live_offers(store.database):
            typer.echo("No server of this run store is up now. If yours has another store, set URSID_STATE.", err=True)


@token.command()
def create(
    name: Annotated[str, Argument(metavar="NAME", help="Whose it is. Runs record this name.")],
    role: Annotated[Role, Option(help="A viewer reads, an operator also runs and pauses, and an admin may do all.")],
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Make a token, and show it once."""
    from ursid_cli.identity import user_at_host
    from ursid_cli.terminal.json_output import print_json

    with _tokens(state, checks_for_a_server=output is not options.Format.JSON) as tokens:
        made = tokens.create(name, role, user_at_host())
    if output is options.Format.JSON:
        print_json({"name": name, "role": role, "token": made})
    else:
        typer.echo(f"The {role}'s token `{name}`. Keep it now, since it cannot be shown again:", err=True)
        typer.echo(made)


@token.command("list")
def show(state: options.StateUrl = None, output: options.Output = options.Format.PLAIN) -> None:
    """List the tokens, and the people who are signed in."""
    from ursid_cli.terminal.json_output import print_json
    from ursid_cli.terminal.tables import print_table

    with _tokens(state) as tokens:
        grants = tokens.all()
    if output is options.Format.JSON:
        from ursid_coordinator.web.token_models import Token

        print_json([Token.of(each).model_dump(mode="json") for each in grants])
    elif grants:
        rows = [
            (each.name, each.role, each.created_by or "signing in", _local(each.created_at), _local(each.expires_at))
            for each in grants
        ]
        print_table(["name", "role", "made by", "made", "expires"], rows)
    else:
        typer.echo("There are no tokens in this run store. `ursid token create NAME --role ROLE` makes one.")


def _local(seconds: float | None) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%F %R}" if seconds else ""


@token.command()
def revoke(
    name: Annotated[str, Argument(metavar="NAME", help="A token's name, or that of a person who is signed in.")],
    state: options.StateUrl = None,
) -> None:
    """End a token, or a person's sessions, on every server."""
    with _tokens(state) as tokens:
        tokens.revoke(name)
    typer.echo(f"`{name}` is revoked. Runs that it has started go on.")
