import os
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ursid.errors import UrsidError, UsageError, listing
from ursid_cli import options
from ursid_cli.editor_extra import require_the_editor
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags
from ursid_cli.terminal.streams import go_on_if_output_fails, log_to_terminal

if TYPE_CHECKING:
    import socket

_USUAL_PORTS = range(8400, 8800)


@with_flag_groups
def edit(
    *,
    path: Annotated[
        Path | None, Argument(metavar="[PATH]", help="A project, a pipeline, a file or an empty folder. [default: .]")
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The page's port. 0 takes a free one. [default: the project's own]"),
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", "--no-open", help="Only print the address.")] = False,
    start_date: options.StartDate = "",
    end_date: options.EndDate = "",
    project: ProjectFlags,
) -> None:
    """Edit pipelines in a browser, on this machine."""
    require_the_editor()
    import logging
    import threading
    import webbrowser

    from ursid.workspace import absolute, load_env_file
    from ursid_cli.signals import stop_requests
    from ursid_coordinator.web.hosting import answering
    from ursid_editor.project.watching import watch
    from ursid_editor.web.access import Keys
    from ursid_editor.web.app import editor_app
    from ursid_editor.web.outline import refuse_if_wrong
    from ursid_editor.web.session import Choices, MaskedLog, Session

    load_env_file(project.env_file)
    go_on_if_output_fails()
    root, place = _root_and_place(absolute(path))
    choices = Choices(
        environment=project.environment,
        variant=project.variant,
        variables=project.variables or [],
        start_date=start_date,
        end_date=end_date,
    )
    config_file, env_file = (file and absolute(file) for file in (project.config_file, project.env_file))
    session = Session(root, place, config_file, env_file, choices)
    refuse_if_wrong(choices, session)
    stopped = threading.Event()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port, root))
        log_to_terminal()
        for handler in logging.root.handlers:
            handler.setFormatter(MaskedLog(session))
        keys = Keys(listener.getsockname()[1])
        stack.enter_context(stop_requests(stopped.set, stopped.set))
        stack.callback(session.jobs.close)
        stack.enter_context(watch(root, session.changed_on_disk))
        stack.enter_context(answering(editor_app(session, keys), listener))
        print(f"Editing {root} at {keys.address}\nPress Ctrl-C to stop.", flush=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[keys.address_for_one_visit], daemon=True).start()
        stopped.wait()


def _root_and_place(path: Path) -> tuple[Path, Path]:
    from ursid.project.layout import find_root, pipelines_meant

    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Give a project, or an empty folder to start one in.")
    roots = [find_root(path)]
    with suppress(UsageError):
        roots = list(dict.fromkeys(map(find_root, pipelines_meant(path))))
    if len(roots) > 1:
        raise UsageError(
            f"There are several projects here: {listing(map(os.path.relpath, roots))}.", "Give one of them."
        )
    return roots[0], path if path.is_relative_to(roots[0]) else roots[0]


def _listen(port: int | None, root: Path) -> "socket.socket":
    """A project has the same port each time if that is free, so that tabs that were left open find it again."""
    from ursid_cli.serving import LOOPBACK, listen

    if port is None:
        with suppress(UrsidError):
            return listen(LOOPBACK, _USUAL_PORTS[zlib.crc32(bytes(root)) % len(_USUAL_PORTS)], "--port")
    return listen(LOOPBACK, port or 0, "--port")
