"""What the run store's copy of the ledger says. No warehouse is asked, so no run finds its DuckDB file taken."""

from contextlib import suppress

from ursid.errors import UrsidError
from ursid.ledger.spans import Span
from ursid.requesting import history_span
from ursid.runs import RunSpec
from ursid.settings import Settings
from ursid.workspace import Workspace
from ursid_coordinator.ledger.catalog import Catalog
from ursid_coordinator.ledger.overview import Overview, from_the_first_entry, overview
from ursid_coordinator.ledger.states import Ledger
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.ledger import LedgerCopy


def overviews(workspace: Workspace, run: RunSpec) -> dict[str, Overview]:
    """By asset. Empty where that cannot be told, as while the run store is away or assets depend in a circle."""
    url, settings = Settings.read(broker="").state, run.pipeline.settings
    with suppress(UrsidError, ValueError):
        catalog = Catalog(run, workspace.root, workspace.config.environment(run.request.environment).connections)
        with Database.for_a_look(url, workspace.root) as database:
            entries = LedgerCopy(database).read(catalog.with_their_sources(list(catalog.tables))) if database else {}
        ledger, span = Ledger(catalog, entries), Span.of(history_span(settings, "", "", settings.zone_name))
        if not settings.start_date:
            span = from_the_first_entry(span, ledger, catalog.tables.values())
        return {name: overview(ledger, table, span, from_its_start=True) for name, table in catalog.tables.items()}
    return {}
