"""One column's commas do not rescale another's numbers."""

import pytest


def loaded(duck, content, **header):
    duck.seed("s.t", content, **header)
    output = duck.run()
    return duck.warehouse.sql("from s.t"), output


def test_lists_of_ids_beside_three_decimal_places_change_neither(duck):
    rows, _ = loaded(duck, "bins|kg\n5,60|3.125\n7|1.500\n")
    assert rows == [("5,60", 3.125), ("7", 1.5)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n5,60;3.125\n7;1.500\n", ["3.125", "1.500"]),
        ("a\tb\n5,60\t3.125\n7\t250\n", ["3.125", "250"]),
        ("a\tb\n5,60\t3,125\n7\t1,500\n", ["3,125", "1,500"]),
    ],
)
def test_a_column_that_another_puts_in_doubt_stays_as_written(duck, content, expected):
    rows, output = loaded(duck, content)
    assert [row[1] for row in rows] == expected
    assert "s.t.csv:2:" in output and "decimal_mark" in output
    duck.seed("s.t", content, columns=[{"name": "b", "type": "float"}])
    assert f"s.t.csv:2: `{expected[0]}` in the column `b` is ambiguous" in duck.fails()


@pytest.mark.parametrize(("mark", "expected"), [(",", (5.6, 3125)), (".", ("5,60", 3.125))])
def test_the_asset_can_name_the_mark(duck, mark, expected):
    assert loaded(duck, "a;b\n5,60;3.125\n", parameters={"decimal_mark": mark})[0] == [expected]


def test_a_column_declared_as_text_says_nothing_of_the_others(duck):
    assert loaded(duck, "a;b\n5,60;3.125\n", columns=[{"name": "a", "type": "text"}])[0] == [("5,60", 3.125)]


def test_a_spreadsheets_decimal_commas_can_have_three_places(duck):
    assert loaded(duck, "a;b\n5,60;3,125\n")[0] == [(5.6, 3.125)]
