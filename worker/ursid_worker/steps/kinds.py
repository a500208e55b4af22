"""Finds the module of a kind of step, and imports it when it is first needed."""

import importlib
from collections.abc import Callable

from ursid.messages import Failed, NotReady, StepKind, Succeeded
from ursid_worker.context import StepContext

StepFunction = Callable[[StepContext], Succeeded | NotReady | Failed]


def step_function(kind: StepKind) -> StepFunction:
    run: StepFunction = importlib.import_module(f"{__package__}.{kind}").run
    return run
