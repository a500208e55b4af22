from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ursid.errors import UsageError
from ursid_cli import options
from ursid_cli.flag_values import seconds_of
from ursid_cli.run_store import opened_store


def clean(
    older_than: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="How old a snapshot must be, and for how long an environment must have gone unused. [default: 7d]",
        ),
    ] = None,
    prefix: Annotated[
        str | None,
        Option(
            "--prefix", metavar="PREFIX", help="Instead, drop the tables that Ursid built under this `schema_prefix`."
        ),
    ] = None,
    connections: Annotated[
        list[str] | None,
        Option("--connection", "-c", metavar="NAME", help="With --prefix: look only here. [default: every warehouse]"),
    ] = None,
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    secrets_backend: options.SecretsBackend = None,
    env_file: options.EnvFile = None,
    force: Annotated[bool, Option("--force", "-f", help="With --prefix: do not ask before dropping.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would go, and remove nothing.")] = False,
    storage: options.StorageUrl = None,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Remove the staged files, snapshots, environments and old logs that no run needs, or a prefix's tables."""
    from ursid.config import Config, as_prefix
    from ursid.project.layout import find_config, find_root
    from ursid.settings import Settings
    from ursid.workspace import load_env_file
    from ursid_cli.terminal.transcript import Display

    load_env_file(env_file)
    if prefix is None:
        if connections or environment:
            raise UsageError(
                "--connection and --environment go with --prefix.", "Give --prefix too, or leave them out."
            )
        _remove_leftovers(older_than or "7d", dry_run, storage, state, output)
        return
    if not prefix.strip():
        raise UsageError("The prefix is empty, which would mean the real tables.", "Give one, such as --prefix dev_.")
    if older_than is not None:
        raise UsageError("--prefix drops tables of any age.", "Leave out --older-than.")
    from ursid_cli.clearing import PrefixCleaner

    config, root = Config.read(config_file or find_config(Path.cwd())), find_root(Path.cwd())
    settings, display = Settings.read("", storage, state), Display(as_json=output is options.Format.JSON)
    cleaner = PrefixCleaner(as_prefix(prefix), root, config, config.environment(environment), settings, display)
    raise Exit(cleaner.clean(connections or [], dry_run=dry_run, force=force))


def _remove_leftovers(
    older_than: str, dry_run: bool, storage: str | None, state: str | None, output: options.Format
) -> None:
    from ursid.project.layout import find_root
    from ursid.settings import Settings
    from ursid.storage import open_storage
    from ursid_cli.cleaning import Leftovers
    from ursid_cli.terminal.json_output import print_json
    from ursid_cli.terminal.wording import counted, size

    settings, root = Settings.read("", storage, state), find_root(Path.cwd())
    unused_seconds = seconds_of("--older-than", older_than) or 0
    with opened_store(state) as store:
        files = open_storage(settings, root)
        found = Leftovers.find(root, files, store, settings, unused_seconds)
        if not dry_run:
            found.remove(files, store)
    counts = {
        "staged file": len(found.run_files),
        "snapshot": len(found.snapshots),
        "cached folder": len(found.cache_entries),
        "log file": len(found.log_files),
    }
    freed = sum(each.size for each in (*found.run_files, *found.snapshots))
    if output is options.Format.JSON:
        named = {f"{noun.replace(' ', '_')}s": count for noun, count in counts.items()}
        print_json({"removed": not dry_run, **named, "storage_bytes": freed})
    elif what := ", ".join(counted(count, noun) for noun, count in counts.items() if count):
        print(f"{'Would remove' if dry_run else 'Removed'} {what}{f' ({size(freed)} in storage)' if freed else ''}.")
    else:
        print("There is nothing to remove.")
