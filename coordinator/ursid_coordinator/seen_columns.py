"""The columns that the ledger last saw, for the type check."""

from contextlib import suppress

from ursid.errors import UrsidError
from ursid.runs import RunSpec
from ursid.settings import Settings
from ursid.typecheck.schemas import Seen
from ursid.workspace import Workspace
from ursid_coordinator.ledger.catalog import Catalog
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.ledger import LedgerCopy


def seen_columns(workspace: Workspace, run: RunSpec) -> Seen:
    """Nothing where there is no run store, or it cannot be reached. It makes no file, and asks no warehouse."""
    with suppress(UrsidError, OSError), Database.for_a_look(Settings.read(broker="").state, workspace.root) as database:
        if database:
            connections = workspace.config.environment(run.request.environment).connections
            tables = Catalog(run, workspace.root, connections).tables.values()
            return LedgerCopy(database).columns([each for each in tables if each.asset.is_materialized])
    return {}
