"""What a run that has ended means to each recipient: one message, whatever it has asked to hear of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ursid.analysis.recipients import Subscription
from ursid.messages import StepKind
from ursid_coordinator.refusals import refusing_checks
from ursid_coordinator.serving.messages import Links, Message, few_names, some_of
from ursid_coordinator.states import State
from ursid_coordinator.store.stored_runs import Status, StoredRun, StoredStep

# An asset, and one of its checks or nothing.
_Subject = tuple[str, str]


@dataclass
class _Failure:
    first: StoredStep
    windows: set[str] = field(default_factory=set)

    def line(self, check: str) -> str:
        what = f"{self.first.asset}, check {check}" if self.first.check else self.first.asset
        often = f", in {len(self.windows):,} windows, first {self.first.window}" if len(self.windows) > 1 else ""
        return f"{what}{often}: {self.first.detail}"


class RunNews:
    def __init__(
        self, run: StoredRun, steps: Iterable[tuple[StoredStep, bool | None]], notice: str, links: Links
    ) -> None:
        """With each step, whether it was tried anew. The `notice` is what was last said of the run as a whole."""
        self._run, self._notice, self._links = run, notice, links
        self._failures: dict[_Subject, _Failure] = {}
        unsucceeded, renewed, checks = set[_Subject](), set[_Subject](), defaultdict[str, set[str]](set)
        written = set[str]()
        for step, is_new in steps:
            subjects = {(step.asset, ""), (step.asset, step.check)}
            checks[step.asset].add(step.check)
            unsucceeded |= subjects if step.state is not State.SUCCEEDED else set()
            renewed |= subjects if is_new else set()
            written |= {step.asset} if is_new and step.kind not in (StepKind.CHECK, StepKind.METADATA) else set()
            if step.state is State.FAILED and is_new is not False:
                for check in refusing_checks(step.detail) if step.refused_by else [step.check]:
                    self._failures.setdefault((step.asset, check), _Failure(step)).windows.add(step.window)
        # A check that passed before publishing has no attempt of its own.
        self._successes = (renewed | {(asset, check) for asset in written for check in checks[asset]}) - unsucceeded

    def message_for(self, wishes: Sequence[Subscription]) -> Message | None:
        """The `wishes` are those of one recipient."""
        run, has_failed = self._run, self._run.status is Status.FAILED
        of_failures = {(each.asset, each.check) for each in wishes if each.failure}
        of_successes = dict.fromkeys((each.asset, each.check) for each in wishes if each.success)
        failures = [each for each in self._failures if not of_failures.isdisjoint([("", ""), (each[0], ""), each])]
        successes = [each for each in of_successes if each in self._successes]
        is_about_the_run = ("", "") in (of_failures if has_failed else of_successes)
        if not (failures or successes or is_about_the_run):
            return None
        is_bad = bool(failures) or (is_about_the_run and has_failed)
        lines = some_of(list(dict.fromkeys(self._failures[each].line(each[1]) for each in failures)))
        lines = lines or ([self._notice] if is_bad and self._notice else [])
        if successes and (is_bad or not is_about_the_run):
            lines.append(f"Succeeded: {few_names(list(map(_named, successes)))}.")
        step = self._failures[failures[0]].first if failures else None
        subjects = failures or ([] if is_about_the_run else successes)
        asset, label = subjects[0] if subjects else ("", "")
        column, _, check = label.rpartition(":")
        window, name = run.request.window, run.pipeline + (run.request.variant and f"@{run.request.variant}")
        what = (
            name if is_about_the_run and is_bad == has_failed else f"{few_names(list(map(_named, subjects)))} of {name}"
        )
        verdict = f"❌ {what} failed" if is_bad else f"✅ {what} succeeded"
        return Message(
            "failure" if is_bad else "success",
            run.scope,
            f"{verdict} in {run.request.environment}, for {window.start:%F %R} to {window.stop:%F %R %Z}",
            lines,
            self._links.to_run(run.id, *((step.asset, step.window, step.id) if step else ())),
            {
                "run_id": run.id,
                "asset": asset or None,
                "column": column or None,
                "check": check or None,
                "error": (step.detail if step else self._notice if is_bad else "") or None,
                "start": window.start.isoformat(),
                "end": window.stop.isoformat(),
            },
        )


def _named(subject: _Subject) -> str:
    asset, check = subject
    return f"check {check} on {asset}" if check else asset
