"""The places at connections with a limit, which all runs of an environment share."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.runs import IS_ALIVE, IS_UNFINISHED
from ursid_coordinator.store.schema import places
from ursid_coordinator.store.stored_runs import Trigger
from ursid_coordinator.store.transactions import Transaction

_WITH_RUN = "FROM ursid_runs AS runs WHERE runs.id = ursid_places.run AND runs.epoch = ursid_places.epoch"


class Stake(NamedTuple):
    """Each mapping goes by the connections' pools."""

    limits: dict[str, int]
    held: dict[str, int]
    # For each line of ready steps: the pools in which each needs a place, and how many could begin.
    wanted: list[tuple[list[str], int]]
    # When it began to wait, or last got a place.
    since: float = 0


def share_out(in_order: Iterable[Stake], taken: Counter[str]) -> Iterable[list[int]]:
    """How many steps of each line of each may begin. A step gets all of its places or none, so none deadlock."""
    for stake in in_order:
        counts = []
        for pools, wanted in stake.wanted:
            counts.append(count := max(0, min(wanted, *(stake.limits[pool] - taken[pool] for pool in pools))))
            taken.update(dict.fromkeys(pools, count))
        # A step that needs two places would starve if later runs kept taking whichever is free.
        taken.update(
            {pool for (pools, _), count in zip(stake.wanted, counts, strict=True) if not count for pool in pools}
        )
        yield counts


def trade_places(claim: Claim, environment: str, mine: Stake) -> tuple[list[int], dict[str, list[str]]]:
    """Returns how many steps of each line may begin, and the other runs that have places in each pool.

    Ticks come first and backfills last. Runs of one kind take turns.
    """

    def trade(db: Transaction) -> tuple[list[int], dict[str, list[str]]]:
        db.execute(f"DELETE FROM ursid_places WHERE NOT EXISTS (SELECT 1 {_WITH_RUN} AND {IS_UNFINISHED})")
        query = f"""
            SELECT id, "trigger" <> '{Trigger.SCHEDULE}' AS is_asked, is_backfill, stake
            FROM ursid_runs AS runs LEFT JOIN ursid_places AS places ON run = id AND places.epoch = runs.epoch
            WHERE id = :run OR places.environment = :environment AND {IS_ALIVE}"""
        rows = db.rows(query, run=claim.run, environment=environment, now=claim.time_for_leases(db))
        stakes = {row.id: Stake(*json.loads(row.stake)) for row in rows if row.stake}
        before = stakes.get(claim.run)
        stakes[claim.run] = own = mine._replace(since=before.since if before and before.wanted else db.now)
        order = [row.id for row in sorted(rows, key=lambda row: (*row[1:3], stakes[row.id].since, row.id))]
        taken = sum((Counter(each.held) for each in stakes.values()), Counter[str]())
        counts = dict(zip(order, share_out(map(stakes.__getitem__, order), taken), strict=True))[claim.run]
        held, lines = Counter(own.held), list(zip(own.wanted, counts, strict=True))
        for (pools, _), count in lines:
            held += Counter(dict.fromkeys(pools, count))
        left = [(pools, wanted - count) for (pools, wanted), count in lines if wanted > count]
        stake = Stake(own.limits, held, left, db.now if any(counts) else own.since)
        db.upsert(
            places, {"run": claim.run, "epoch": claim.epoch, "environment": environment, "stake": json.dumps(stake)}
        )
        return counts, {
            pool: [id for id in order if id != claim.run and pool in stakes[id].held] for pool in own.limits
        }

    return claim.write(trade, exclusive=True, may_be_lost=True)
