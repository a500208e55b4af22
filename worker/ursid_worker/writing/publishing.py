"""Takes an asset's rows to its table, checked and once, by the protocol that the warehouse chooses for this write."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ursid.errors import UrsidError, listing
from ursid.messages import Succeeded
from ursid.names import TableName
from ursid.project.asset import Strategy
from ursid_worker.changes import Load, Replace
from ursid_worker.checks.gate import Gate, Refused
from ursid_worker.context import StepContext
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.warehouse import CommitProtocol
from ursid_worker.writing.ahead import drop_abandoned
from ursid_worker.writing.compaction import compact_daily
from ursid_worker.writing.hooks import Hooks
from ursid_worker.writing.layouts import layout_for_a_rebuild
from ursid_worker.writing.protocols import one_statement, stepwise, swap, transaction
from ursid_worker.writing.receipts import Published, Receipt
from ursid_worker.writing.write import Prepared, Write

_STAR = re.compile(r"(select|distinct|[.,])\s*\*", re.IGNORECASE)
_PROTOCOLS = {
    CommitProtocol.TRANSACTION: transaction,
    CommitProtocol.SWAP: swap,
    CommitProtocol.ONE_STATEMENT: one_statement,
    CommitProtocol.STEPWISE: stepwise,
}


def publish(context: StepContext, sql: UserSql, prepare: Callable[[TableName], Prepared]) -> Succeeded:
    db, table, hooks = sql.db, sql.target, Hooks(sql)
    # A name that the warehouse cannot hold is refused before anything is created for it.
    db.dialect.table(table)
    # Where a write cannot be taken back, only a hook that may mend the rows is reason to publish them unchecked.
    checks: Gate = Gate(
        sql,
        context.asset_run.run.request,
        rows_may_change=lambda: hooks.may_change_rows if checks.can_roll_back else hooks.may_mend_rows,
    )
    receipt = Receipt.of(context, db, table)
    write = Write(context, sql, table, lambda: _laid_out(prepare(table), context), hooks, checks, receipt)
    published = _once(write)
    if published.earlier:
        context.output.say("An earlier attempt has committed this already.")
    _after_the_commit(write, is_retry=published.earlier)
    how, rows = context.asset.materialization, published.rows
    is_untold = published.earlier and how.strategy.is_incremental
    if rows is None and not is_untold and how.type != "view" and how.strategy is not Strategy.DDL:
        rows = db.size_of(table)
    verdicts = dict.fromkeys(() if published.earlier else write.settled_checks, "")
    return Succeeded(
        context.attempt.id,
        rows,
        verdicts=verdicts,
        entry=published.entry,
        was_committed_earlier=published.earlier,
        columns={} if published.earlier else _columns_to_note(write),
    )


def _columns_to_note(write: Write) -> dict[str, str]:
    """For the type check. A look costs a query, so only the last window takes one, and only if SQL cannot tell."""
    asset, run = write.context.asset, write.context.asset_run.run
    upstream = (run.pipeline.by_name.get(each.asset) for each in asset.depends)
    reads_outside = not (asset.depends and all(each and each.is_materialized for each in upstream))
    is_last = write.context.attempt.step.window.stop >= run.request.window.stop
    # A table that is kept can have columns that its query no longer gives.
    is_kept = asset.materialization.strategy not in (Strategy.CREATE_REPLACE, Strategy.DDL)
    if is_last and (asset.is_staged or is_kept or (reads_outside and _STAR.search(asset.origin.sql))):
        with suppress(UrsidError):
            found = write.db.describe(write.table)
            return {name: write.db.dialect.type(kind) for name, kind in found.columns.items()} if found else {}
    return {}


def _after_the_commit(write: Write, *, is_retry: bool) -> None:
    if write.db.has_receipt_rows:
        if is_retry:
            write.hooks.restore_session()
        write.hooks.run_late(write.receipt, is_retry=is_retry)
    if compact_daily(write.receipt.table, write.context) and write.db.dialect.platform.selects_ahead:
        with suppress(UrsidError):
            drop_abandoned(write.db, write.table)


def _laid_out(prepared: Prepared, context: StepContext) -> Prepared:
    if isinstance(prepared.change, Replace | Load):
        return replace(prepared, change=replace(prepared.change, layout=layout_for_a_rebuild(context)))
    return prepared


def _once(write: Write) -> Published:
    if earlier := write.hooks.run_early(write.receipt):
        return earlier
    if write.hooks.may_mend(write.hooks.late):
        write.checks.leave_all_for_later()
    protocol = _PROTOCOLS[_protocol_for(write)]
    while True:
        try:
            published: Published = protocol.publish(write)
        except Refused as refusal:
            if not write.checks.excuse(refusal):
                raise
            write.context.output.warn(f"The table failed {listing(refusal.verdicts)} before, so the write goes ahead.")
        else:
            return published


def _protocol_for(write: Write) -> CommitProtocol:
    asset_run, how = write.sql.asset_run, write.context.asset.materialization
    rebuilds = how.type != "view" and (asset_run.rebuilds or how.strategy is Strategy.CREATE_REPLACE)
    layout = layout_for_a_rebuild(write.context) if rebuilds else None
    has_later = not all(each.is_instant for each in write.hooks.after)
    return write.db.protocol_for(write.table, rebuilt_as=layout, has_later_statements=has_later)
