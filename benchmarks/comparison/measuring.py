"""Taking a case's samples: a round to warm up, then rounds in which the contenders take turns."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import servers

from comparison.bench import Bench, Failure
from comparison.case import Case, Contender, Role, Sampler
from comparison.results import Entry, ursid_version
from comparison.targets import quantity


def measure(
    case: Case, contenders: list[Contender], server: servers.Postgres, repeats: int, is_smoke: bool
) -> dict[str, Entry]:
    entries = {each.name: _new_entry(each) for each in contenders}
    samplers: dict[str, Sampler] = {}
    benches: dict[str, Bench] = {}

    @contextmanager
    def surviving(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _say(f"{case.name}: {name} failed\n{traceback.format_exc()}")
            entries[name].failure = str(error) if isinstance(error, Failure) else type(error).__name__
            entries[name].samples = {}
            samplers.pop(name, None)
            benches[name].close()

    with TemporaryDirectory(prefix="ursid-benchmark-") as folder, ExitStack() as stack:
        for number, contender in enumerate(contenders):
            _say(f"{case.name}: setting up {contender.name}")
            benches[contender.name] = stack.enter_context(Bench(Path(folder, str(number)), server, is_smoke))
            with surviving(contender.name):
                if contender.environment:
                    contender.environment.install()
                samplers[contender.name] = contender.prepare(benches[contender.name])

        counted = [False] * (not is_smoke) + [True] * repeats if case.is_repeated else [True]
        for round_, is_counted in enumerate(counted):
            for name in _rotated(list(samplers), round_):
                with surviving(name):
                    figures = samplers[name](round_)
                    shown = ", ".join(f"{key} {quantity(value, case.unit)}" for key, value in figures.items())
                    _say(f"{case.name}: {name}: {shown}" + " (warm-up)" * (not is_counted))
                    for key, value in figures.items() if is_counted else ():
                        entries[name].samples.setdefault(key, []).append(round(value, 4))
    return entries


def _new_entry(contender: Contender) -> Entry:
    own = ursid_version() if contender.role is Role.URSID else ""
    versions = contender.environment.pins if contender.environment else own
    return Entry(versions=versions, measured_at=datetime.now(UTC).replace(microsecond=0))


def _rotated(names: list[str], by: int) -> list[str]:
    """So that nobody always goes first."""
    return [names[(place + by) % len(names)] for place in range(len(names))]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
