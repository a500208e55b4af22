from pathlib import Path
from typing import Annotated

from typer import Option

from ursid_cli import options
from ursid_cli.commands.operate import opened_store
from ursid_cli.flag_values import seconds_of


def clean(
    older_than: Annotated[
        str,
        Option(
            metavar="DURATION",
            help="How old a snapshot must be, and for how long an environment must have gone unused.",
        ),
    ] = "7d",
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would go, and remove nothing.")] = False,
    storage: options.StorageUrl = None,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Remove the staged files, snapshots, environments and old logs that no run needs."""
    from ursid.project.layout import find_root
    from ursid.settings import Settings
    from ursid.storage import open_storage
    from ursid_cli.cleaning import Leftovers
    from ursid_cli.terminal.tables import print_json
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
