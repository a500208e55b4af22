"""The results as an SVG: a panel of bars for each case that has peers."""

from collections.abc import Iterator
from html import escape

from comparison.bench import WHOLE, WORK
from comparison.case import Case, Role
from comparison.results import Results
from comparison.targets import Figure, quantity

MARGIN, PANEL, LABEL, BARS, ROW, BAR, TITLE, GAP = 24, 456, 132, 196, 22, 14, 14, 34
WIDTH = 2 * (MARGIN + PANEL)
# The chart has its own background, because a page's theme need not be the one that the browser reports.
STYLE = """
svg { --paper: #fff; --edge: #d8dee4; --ink: #1f2328; --faint: #59636e;
      --ursid: #d9620f; --peer: #5b6b7f; --floor: #2a9d8f; font: 12px system-ui, sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --edge: #30363d; --ink: #e6edf3; --faint: #9198a1;
        --ursid: #f58a3c; --peer: #8b9bb0; --floor: #3fb8a9 }
}
text { fill: var(--ink) } .faint { fill: var(--faint) } .title { font-size: 13px } .title, .ours { font-weight: 600 }
.paper { fill: var(--paper); stroke: var(--edge) } .rest { opacity: .4 }
.ursid { fill: var(--ursid) } .peer { fill: var(--peer) } .floor { fill: var(--floor) }
"""


def svg(cases: list[Case], results: Results) -> str:
    compared = [each for each in cases if each.has_peers]
    shapes, top = list(_legend()), MARGIN + 58
    for pair in (compared[place : place + 2] for place in range(0, len(compared), 2)):
        for column, case in enumerate(pair):
            shapes += [f'<g transform="translate({MARGIN + column * PANEL} {top})">', *_panel(case, results), "</g>"]
        top += TITLE + ROW * max(len(results.cases[each.name]) for each in pair) + GAP
    machine = results.machine
    note = f"Medians on {machine.cores} {machine.processor} cores. Shorter is better. Each panel has its own scale."
    shapes.append(_text(MARGIN, top - 6, "A smoke run at tiny sizes." if results.is_smoke else note, "faint"))
    height = top + MARGIN - 6
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
            "<title>Seconds that Ursid, its peers and the bare database take for the same work</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="paper" x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="8"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _legend() -> Iterator[str]:
    for x, role, words in (0, Role.URSID, "Ursid"), (76, Role.PEER, "peers"), (156, Role.FLOOR, "the floor"):
        yield _bar(MARGIN + x, MARGIN, BAR, role)
        yield _text(MARGIN + x + BAR + 6, MARGIN + 11, words)
    words = "A bar is the whole process. Where two-toned, the solid part is the load alone."
    yield _text(WIDTH - MARGIN, MARGIN + 11, words, "faint", "end")


def _panel(case: Case, results: Results) -> Iterator[str]:
    entries, medians = results.cases[case.name], results.medians(case.name)
    scale = BARS / max(medians.values(), default=1)
    yield _text(0, 0, case.title, "title")
    for row, contender in enumerate(each for each in case.contenders if each.name in entries):
        y, weight = TITLE + row * ROW, "ours" if contender.role is Role.URSID else ""
        yield _text(LABEL - 8, y + 11, contender.name, weight, "end")
        if (whole := medians.get(Figure(contender.name, WHOLE))) is None:
            yield _text(LABEL, y + 11, "failed", "faint")
            continue
        words = quantity(whole, case.unit)
        # Only where Ursid has such a figure too is there anything to compare it with.
        if (work := medians.get(Figure(contender.name, WORK))) and Figure(case.contenders[0].name, WORK) in medians:
            yield _bar(LABEL, y, whole * scale, f"{contender.role} rest")
            words += f" ({quantity(work, case.unit)})"
        else:
            work = whole
        yield _bar(LABEL, y, work * scale, contender.role)
        yield _text(LABEL + whole * scale + 6, y + 11, words, weight)


def _bar(x: float, y: float, width: float, classes: str) -> str:
    return f'<rect class="{classes}" x="{x}" y="{y}" width="{max(width, 1.5):.1f}" height="{BAR}" rx="2"/>'


def _text(x: float, y: float, words: str, classes: str = "", anchor: str = "start") -> str:
    return f'<text class="{classes}" x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
