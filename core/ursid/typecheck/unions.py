"""UNION, INTERSECT and EXCEPT."""

from sqlglot import exp

from ursid.typecheck.dialects import STRICT_UNIONS
from ursid.typecheck.inference import MOMENT, NUMBER, common_type, contradict, family
from ursid.typecheck.relations import UNKNOWN, Field, Relation, distinct
from ursid.typecheck.scopes import Finding, Notes


def combined(node: exp.SetOperation, left: Relation, right: Relation, dialect: str, notes: Notes) -> Relation:
    def merged(one: Field, other: Field | None) -> Field:
        return one._replace(type=common_type((one.type, other.type if other else ""), dialect))

    if node.args.get("by_name") or node.args.get("side") or node.args.get("kind") or node.args.get("on"):
        # BigQuery can keep fewer than all.
        if dialect == "bigquery":
            return UNKNOWN
        fields = [merged(each, right.by_name.get(each.name.lower())) for each in left.fields]
        fields += [merged(each, None) for each in right.fields]
        is_whole = all(side.is_whole and len(side.by_name) == len(side.fields) for side in (left, right))
        return Relation(distinct(fields), is_whole)
    word, widths = node.key.upper(), (len(left.fields), len(right.fields))
    if left.is_whole and right.is_whole and widths[0] != widths[1]:
        cause = f"The sides of this {word} have {widths[0]} and {widths[1]} columns."
        notes.findings.append(Finding(node, cause, _what_is_lacking(left, right)))
    if not (left.is_ordered and right.is_ordered and widths[0] == widths[1]):
        return Relation(tuple(merged(each, None) for each in left.fields), left.is_whole, left.is_ordered)
    for number, (one, other) in enumerate(zip(left.fields, right.fields, strict=True), 1):
        if _is_refused(one.type, other.type, dialect):
            name = f" (`{one.name}`)" if one.is_named else ""
            cause = f"Column {number}{name} of this {word} is {one.type} on one side and {other.type} on the other."
            notes.findings.append(Finding(node, cause, "Columns match by position. Reorder them, or cast one."))
            break
    return Relation(tuple(map(merged, left.fields, right.fields)), True, True)


def _is_refused(one: str, other: str, dialect: str) -> bool:
    if dialect == "duckdb":
        return {family(one, dialect), family(other, dialect)} == {NUMBER, MOMENT}
    return dialect in STRICT_UNIONS and contradict(one, other, dialect)


def _what_is_lacking(left: Relation, right: Relation) -> str:
    narrow, wide = sorted((left, right), key=lambda each: len(each.fields))
    lacking = [name for name in wide.names if name.lower() not in narrow.by_name]
    if len(lacking) != len(wide.fields) - len(narrow.fields):
        return "Give both the same columns, in the same order."
    return f"The {'first' if narrow is left else 'second'} lacks {', '.join(f'`{each}`' for each in lacking)}."
