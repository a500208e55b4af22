"""A value in a data file that ends up in a column of text is the text that the file has."""

import pytest

from support.projects import table

WRITTEN = {
    "number": ["1.10", "2.0", "1e+3"],
    "flag": ["TRUE", "false", "True"],
    "moment": ["2024-01-01T10:00", "2024-01-02", "2024-01-03 10:00:00.50"],
    "instant": ["2024-01-01T10:00+02:00", "2024-01-01T10:00Z", "2024-01-01 10:00 UTC"],
    "whole": ["-0", " 7", "8"],
    "signed": ["+5", "1e3", "6"],
}
ROWS = [(at, *values) for at, values in enumerate(zip(*WRITTEN.values(), strict=True), 1)]
HEADER = f"id,{','.join(WRITTEN)}\n"
TYPED = HEADER + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
WORDS = HEADER + "0" + ",word" * len(WRITTEN) + "\n"


def test_a_text_column_of_the_table_gets_the_files_own_spelling(project, db):
    for content in (WORDS, TYPED):
        project.seed("s.t", content, materialization=table("append"))
        project.run()
    assert db.sql("select * from s.t where id > 0 order by id") == ROWS


@pytest.mark.parametrize("strategy", ["merge", "truncate+insert"])
def test_keys_that_are_equal_as_numbers_stay_apart_in_an_empty_table_made_for_text(duck, strategy):
    duck.warehouse.sql("create schema s; create table s.t (version text)")
    key = [{"name": "version", "primary_key": True}]
    duck.seed("s.t", "Version\n1.10\n1.1\n", materialization=table(strategy), columns=key)
    duck.run()
    assert duck.warehouse.column("select version from s.t order by 1") == ["1.1", "1.10"]


@pytest.mark.parametrize("first", ["id,price\n1,\n", "id,price\n"])
def test_a_column_that_has_had_no_values_so_far_still_becomes_a_number(project, db, first):
    for content in (first, "id,price\n2,1.50\n"):
        project.seed("s.t", content, materialization=table("append"), columns=[{"name": "id", "type": "integer"}])
        project.run()
    assert db.column("select price from s.t where id = 2") == [1.5]


def test_a_day_without_rows_does_not_undo_a_text_column(duck):
    for rows in ("beta,01\n", "", "1.10,12\n"):
        duck.seed("s.t", f"version,zip\n{rows}", materialization=table("truncate+insert"))
        duck.run()
    assert duck.warehouse.sql("from s.t") == [("1.10", "12")]


@pytest.mark.parametrize("words_in", ["a.csv", "z.csv"])
def test_another_file_of_a_glob_makes_the_column_text_without_respelling_it(duck, words_in):
    duck.write(f"drop/{words_in}", WORDS)
    duck.write("drop/m.csv", TYPED)
    duck.configure(more={"local": [{"name": "drop", "path": "drop"}]})
    source = {"source_connection": "drop", "source_table": "*.csv", "destination": "duckdb"}
    duck.yaml("s.t", "ingestr", parameters=source | {"sql_exclude_columns": "flag"})
    duck.run()
    assert duck.warehouse.sql("from s.t where id > 0 order by id") == [(*row[:2], *row[3:]) for row in ROWS]


def test_json_numbers_keep_their_spelling_beside_words_and_in_a_text_column(project, db):
    for values in (['"beta"', "1.10"], ["1.20", "2.0", "1e3", "7", "null"]):
        content = "".join(f'{{"v": {value}}}\n' for value in values)
        project.seed("s.t", content, "jsonl", materialization=table("append"))
        project.run()
    assert set(db.column("select v from s.t")) == {"beta", "1.10", "1.20", "2.0", "1e3", "7", None}
