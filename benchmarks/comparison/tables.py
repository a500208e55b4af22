"""The results as Markdown."""

from collections.abc import Iterable

from comparison.case import Case
from comparison.results import Entry, Results
from comparison.targets import Figure, quantity

_REACHED = {True: "yes", False: "**no**", None: ""}


def markdown(cases: list[Case], results: Results) -> str:
    parts = ["A smoke run: the sizes are tiny, whatever the titles say."] * results.is_smoke
    for case in cases:
        parts += [f"### {case.title}", _figures(case, results), _verdicts(case, results)]
    return "\n\n".join(filter(None, [*parts, "### Measured on", _setting(cases, results)]))


def _figures(case: Case, results: Results) -> str:
    entries, medians = results.cases[case.name], results.medians(case.name)
    measures = list(dict.fromkeys(figure.measure for figure in medians)) or [""]

    def cells(name: str, entry: Entry) -> list[str]:
        if entry.failure:
            return [f"failed: {entry.failure}", *[""] * (len(measures) - 1)]
        return [_cell(medians.get(Figure(name, each)), entry.samples.get(each, []), case.unit) for each in measures]

    names = [each.name for each in case.contenders if each.name in entries]
    return _table(["", *measures], ([name, *cells(name, entries[name])] for name in names))


def _cell(median: float | None, samples: list[float], unit: str) -> str:
    if median is None:
        return ""
    spread = f" ({quantity(min(samples), unit).split()[0]} to {quantity(max(samples), unit).split()[0]})"
    return quantity(median, unit) + spread * (len(samples) > 1)


def _verdicts(case: Case, results: Results) -> str:
    verdicts = filter(None, (each.judge(results.medians(case.name), case.unit) for each in case.targets))
    rows = [[each.subject, each.measured, each.aim, _REACHED[each.is_reached]] for each in verdicts]
    return _table(["", "measured", "target", "reached"], rows) if rows else ""


def _setting(cases: list[Case], results: Results) -> str:
    machine = results.machine
    hardware = f"{machine.cores} {machine.processor} cores, {machine.memory_gib} GiB of memory, {machine.system}"
    software = ", ".join(f"{name} {version}" for name, version in machine.software.items())
    pins = dict.fromkeys(entry.versions for case in cases for entry in results.cases[case.name].values())
    return "\n".join([f"- {hardware}", f"- {software}", *(f"- `{each}`" for each in pins if each)])


def _table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])
