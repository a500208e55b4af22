"""The command line's entry point."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from ursid.errors import UrsidError, UsageError
from ursid_cli.bruin_flags import BruinCommand
from ursid_cli.terminal.streams import open_standard_streams
from ursid_cli.unused_libraries import hide_unused_libraries

# Each command's module, in the order of the help.
_COMMANDS = {
    **{name: name for name in ("run", "backfill", "assets", "validate", "render", "lineage", "query", "preview")},
    "unit-test": "unit_test",
    **{name: name for name in ("up", "serve", "worker", "token")},
    **dict.fromkeys(("runs", "status", "logs", "cancel"), "operate"),
    **dict.fromkeys(("pause", "resume"), "pause"),
    **{name: name for name in ("clean", "init", "edit", "lsp")},
}


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Runs Bruin data pipelines, on this machine or on a fleet of workers.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    for name in names:
        command = getattr(import_module(f"ursid_cli.commands.{_COMMANDS[name]}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(cls=BruinCommand if name in ("run", "backfill") else None)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("ursid", version("ursid"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        try:
            application(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)(prog_name="ursid")
        finally:
            # A result that could not be written is a failure.
            sys.stdout.flush()
    except UrsidError as error:
        from ursid_cli.terminal.problems import show_problems

        show_problems(error.problems, stderr=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)


def _collect_garbage_from_now_on() -> None:
    gc.freeze()
    gc.set_threshold(50_000, 20)
    gc.enable()


def program() -> None:
    """`main` as a process. It skips the interpreter's teardown, which crashes under a thread that is inside DuckDB."""
    open_standard_streams()
    hide_unused_libraries()
    status = 1
    # Imports make many objects that all live on, and looking for garbage among them takes a tenth of a short run.
    gc.disable()
    # `validate` needs nearly all that it makes until it ends.
    if sys.argv[1:2] != ["validate"]:
        (timer := threading.Timer(1, _collect_garbage_from_now_on)).daemon = True
        timer.start()
    # Or else Pydantic looks for plugins in every installed package. Assets do not inherit this.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    # A step's thread that has its reply from the database should not wait 5 ms for a busy coordinator.
    sys.setswitchinterval(0.0005)

    # Registered first, so it runs after every other exit handler.
    @atexit.register
    def leave() -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as ended:
        status = int(ended.code or 0)
        # The interpreter would first wait for every pool's threads, such as those of an upload that was abandoned.
        atexit._run_exitfuncs()
