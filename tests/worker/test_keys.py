import random

import pyarrow as pa
import pytest

from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.keys import is_surely_unique


@pytest.mark.parametrize("seed", range(5))
def test_keys_are_found_unique_exactly_when_they_are(tmp_path, seed):
    chance, verdicts = random.Random(seed), set()
    for _ in range(60):
        rows = [{"n": chance.randrange(25), "t": chance.choice("abcdefgh")} for _ in range(chance.randrange(9))]
        names = chance.choice([["n"], ["t"], ["t", "n"]])
        if chance.random() < 0.5:
            rows.sort(key=lambda row: row[names[0]])
        table = pa.Table.from_pylist(rows, pa.schema({"other": pa.bool_(), "n": pa.int64(), "t": pa.string()}))
        with pa.ipc.new_file(path := tmp_path / "rows", table.schema) as writer:
            writer.write_table(table, chance.randint(1, 4))
        verdicts.add(is_unique := len({tuple(row[name] for name in names) for row in rows}) == len(rows))
        assert is_surely_unique(ArrowFile(path), names) == is_unique
    assert verdicts == {True, False}
