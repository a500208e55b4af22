"""A run that goes on unasked has only those attempts left that its earlier coordinators did not spend."""

from collections.abc import Sequence
from dataclasses import replace

from ursid_coordinator.machine import KILLS_ITS_WORKER, MAX_LOST_ATTEMPTS, OUTCOME_UNKNOWN
from ursid_coordinator.nodes import Node


def after_setbacks(node: Node, errors: Sequence[str | None]) -> Node:
    """An error of None stands for an attempt that was lost."""
    if errors.count(None) >= MAX_LOST_ATTEMPTS:
        return replace(node, failure=KILLS_ITS_WORKER)
    spent = [error or OUTCOME_UNKNOWN for error in errors if error or not node.repeatable]
    if len(spent) > node.retries:
        return replace(node, failure=spent[-1])
    return replace(node, retries=node.retries - len(spent))
