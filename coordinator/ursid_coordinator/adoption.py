"""A run that goes on unasked has only those attempts left that its earlier coordinators did not spend."""

from collections.abc import Sequence
from dataclasses import replace

from ursid_coordinator.machine import KILLS_ITS_WORKER, MAX_LOST_ATTEMPTS, OUTCOME_UNKNOWN
from ursid_coordinator.nodes import Node
from ursid_coordinator.refusals import refusing_checks


def after_setbacks(node: Node, errors: Sequence[str | None]) -> Node:
    """An error of None stands for an attempt that was lost."""
    if errors.count(None) >= MAX_LOST_ATTEMPTS:
        return replace(node, failure=KILLS_ITS_WORKER)
    spent = [error or OUTCOME_UNKNOWN for error in errors if error or not node.repeatable]
    if spent and len(spent) > node.retries_when_refused_by(refusing_checks(spent[-1])):
        return replace(node, failure=spent[-1])
    return replace(node, failures=len(spent))
