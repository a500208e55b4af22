"""Commands that a person waits for. The 500 assets are SQL tables with a templated filter, columns and checks."""

from comparison.bench import Bench
from comparison.case import Case, Contender, Role, Sampler
from comparison.targets import Figure, Under
from comparison.tools import ursid

_HELP, _VALIDATE = "ursid --help", "ursid validate, 500 assets"
_WIDTH = 20


def _help(bench: Bench) -> Sampler:
    return lambda _round: bench.timed(ursid.PROGRAM, "--help")


def _validate(bench: Bench) -> Sampler:
    project = ursid.Ursid(bench, bench.postgres()).project
    for number in range(bench.size(500, _WIDTH + 2)):
        parents = [f"mart.t{number - _WIDTH + step}" for step in (0, 1)] if number >= _WIDTH else []
        a, b = parents or ["raw.numbers"] * 2
        select = f"select a.id, a.day, a.amount + b.amount as amount from {a} as a join {b} as b on a.id = b.id"
        columns = [
            {"name": "id", "type": "bigint", "checks": [{"name": "not_null"}, {"name": "unique"}]},
            {"name": "day", "type": "date"},
            {"name": "amount", "type": "bigint"},
        ]
        project.sql(f"mart.t{number}", select + " where a.day <= '{{ end_date }}'", depends=parents, columns=columns)
    return lambda _round: bench.timed(ursid.PROGRAM, "validate", project.root)


CASES = [
    Case(
        "startup",
        "Short commands",
        [Contender(_HELP, Role.URSID, _help), Contender(_VALIDATE, Role.URSID, _validate)],
        [Under(Figure(_HELP), 0.15), Under(Figure(_VALIDATE), 1.5)],
    )
]
