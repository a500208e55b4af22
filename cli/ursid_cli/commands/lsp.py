from typing import Annotated

from typer import Exit, Option

from ursid_cli.editor_extra import require_the_editor
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags
from ursid_cli.terminal.streams import log_to_terminal


@with_flag_groups
def lsp(
    *,
    stdio: Annotated[bool, Option("--stdio", help="Speak on standard input and output, as it always does.")] = True,
    project: ProjectFlags,
) -> None:
    """Be the language server of your own editor."""
    require_the_editor()
    from ursid.workspace import absolute, load_env_file
    from ursid_editor.lsp.server import Server

    load_env_file(project.env_file)
    log_to_terminal()
    config_file = project.config_file and absolute(project.config_file)
    raise Exit(Server(config_file, project.environment, project.variant, project.variables or []).serve())
