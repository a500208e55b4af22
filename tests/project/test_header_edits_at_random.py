"""Random edits to headers in random styles: the data changes as asked, and no other line does."""

import ast
import copy
import json
import random
import re
import warnings

import pytest

from ursid.editing.header import append_item, get_key, remove_key, set_key
from ursid.ranges import edited

TEXTS = ["plain", "two words", "no", "007", "1.10", "null", "", " lead", "a: b", "a #b", "x, y]", "{{ var.x }}", "é😀"]
TEXTS += ["it's", '"said"', "- a", "*/", "/* c", '"""', "'''", "@bruin */", r"C:\Users\x", "end\\", "\t", "\u2028", "?"]
TEXTS += ["one\ntwo", "one\n\n# two\n", " a\nb", "a\n\n", "a\r\nb", 'a\n"""\nb', "a\n\\N", "'", "---", "a\n...\n", "<<"]
FRAMES = {
    "a.sql": "-- above\n/* @bruin\n{}\n@bruin */\nselect 1\n",
    "a.py": '"""@bruin\n{}\n@bruin"""\nx = 1\n',
    "b.py": "r'''@bruin\n{}\n@bruin'''\nx = 1",
    "a.asset.yml": "{}\n",
    "b.asset.yml": "---\n{}",
}


def any_value(chance, texts, depth):
    kind = chance.choice(["text", "text", "other", *["list", "map"] * depth])
    if kind == "list":
        return [any_value(chance, texts, depth - 1) for _ in range(chance.randrange(4))]
    if kind == "map":
        return {f"k{each}": any_value(chance, texts, depth - 1) for each in range(chance.randrange(4))}
    return chance.choice([1, True, None, 2.5] if kind == "other" else texts)


class Writer:
    """Writes data in random styles. Each line comes with the path of what it holds."""

    def __init__(self, chance):
        self.chance, self.step = chance, chance.choice([2, 4])

    def comment(self):
        return self.chance.choice(["", "", f"  # note {self.chance.random()}"])

    def inline(self, value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {self.inline(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.inline, value)) + "]"
        is_simple = isinstance(value, str) and "\n" not in value
        return self.chance.choice([value, f"'{value}'", f'"{value}"']) if is_simple else json.dumps(value)

    def flow_lines(self, value, path, indent):
        keyed = list(value.items() if isinstance(value, dict) else enumerate(value))
        for key, each in keyed:
            comma = "," if key != keyed[-1][0] or self.chance.random() < 0.5 else ""
            lead = f"{key}: " if isinstance(value, dict) else ""
            yield f"{' ' * (indent + 2)}{lead}{self.inline(each)}{comma}{self.comment()}", (*path, key), True
        yield " " * indent + (" }" if isinstance(value, dict) else " ]"), path, False

    def lines(self, value, path=(), indent=0):
        """With each, whether it holds all of the value at its path."""
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            lead, here = " " * indent + (f"{key}:" if isinstance(value, dict) else "-"), (*path, key)
            style = self.chance.choice(["block", "block", "flow", "spread"])
            if self.chance.random() < 0.2:
                yield self.chance.choice(["", f"{' ' * indent}# about {self.chance.random()}"]), path, False
            if isinstance(each, str) and "\n" in each and style != "flow":
                yield f"{lead} |-{self.comment()}", here, True
                yield from ((" " * (indent + self.step) + line, here, True) for line in each.split("\n"))
            elif not (each and isinstance(each, dict | list)) or style == "flow":
                yield f"{lead} {self.inline(each)}{self.comment()}", here, True
            elif style == "spread":
                yield f"{lead} {'{' if isinstance(each, dict) else '['}{self.comment()}", here, False
                yield from self.flow_lines(each, here, indent)
            elif isinstance(value, list):
                inner = list(self.lines(each, here, indent + 2))
                if re.match(r" *[^ #]", inner[0][0]):
                    yield lead + inner[0][0][indent + 1 :], here, True
                    yield from inner[1:]
                else:
                    yield from [(lead, here, False), *inner]
            else:
                yield lead + self.comment(), here, False
                is_flush = isinstance(each, list) and self.chance.random() < 0.5
                yield from self.lines(each, here, indent + (0 if is_flush else self.step))


def places(value, path=()):
    yield path, value
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places(each, (*path, key))


def any_edit(chance, data):
    """The function with its arguments, the path whose lines may change, and the data afterwards."""
    wanted = copy.deepcopy(data)
    found = dict(places(wanted))
    path, value = chance.choice(list(found)), any_value(chance, TEXTS, chance.choice([0, 0, 1, 2]))
    if isinstance(found[path], dict) and (not path or chance.random() < 0.6):
        found[path][key := chance.choice(["new", "name", "a: b"])] = value
        return set_key, ((*path, key), value), (*path, key), wanted
    if isinstance(found[path], list) and chance.random() < 0.6:
        found[path].append(value)
        return append_item, (path, value), (*path, len(found[path]) - 1), wanted
    siblings = found[path[:-1]]
    has_twin = isinstance(siblings, list) and siblings.count(found[path]) > 1
    if len(siblings) > 1 and not has_twin and chance.random() < 0.5:
        del siblings[path[-1]]
        return remove_key, (path,), path, wanted
    siblings[path[-1]] = value
    return set_key, (path, value), path, wanted


@pytest.mark.parametrize("file", FRAMES)
def test_an_edit_changes_its_data_and_no_other_line(file):
    for seed in range(300):
        chance = random.Random(f"{file}{seed}")
        data = {f"k{each}": any_value(chance, ["a", "b c", "ü", "x\ny"], 3) for each in range(chance.randint(1, 4))}
        writer = Writer(chance)
        is_one_map = chance.random() < 0.15
        lines = [("{", (), False), *writer.flow_lines(data, (), 0)] if is_one_map else list(writer.lines(data))
        text = FRAMES[file].format("\n".join(line for line, _, _ in lines))
        assert get_key(file, text, ()) == data

        function, arguments, target, wanted = any_edit(chance, data)
        told = f"seed {seed}: {function.__name__}{arguments}\n{text}\n"
        try:
            new = edited(text, function(file, text, *arguments))
        except Exception as error:
            raise AssertionError(told) from error
        told += f"became\n{new}"
        assert json.dumps(get_key(file, new, ()), sort_keys=True) == json.dumps(wanted, sort_keys=True), told

        remaining = iter(new.split("\n"))
        for line, path, is_whole in lines:
            if not (path[: len(target)] == target or (is_whole and target[: len(path)] == path)):
                # Between brackets, a neighbour's line may have to gain or lose its comma.
                bare = re.sub(r",(?=  #|$)", "", line)
                spellings = (
                    {line, bare, re.sub(r"(?=  #|$)", ",", bare, count=1)} if path[:-1] == target[:-1] else {line}
                )
                # The next key moves up to the dash when the first is removed.
                moved = function is remove_key and target[-1] in ("k0", 0) and path[: len(target) - 1] == target[:-1]
                assert any(each in spellings or (moved and each.endswith(line.strip())) for each in remaining), told
        above, below = FRAMES[file].split("{}")
        assert new.startswith(above), told
        assert new.endswith(below), told
        if file.endswith(".py"):
            with warnings.catch_warnings(action="error"):
                assert len(ast.parse(new).body) == 2, told
        assert file != "a.sql" or (new.count("/*"), new.count("*/")) == (1, 1), told
