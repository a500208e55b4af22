"""What `*` stands for."""

from collections.abc import Sequence

from sqlglot import exp

from ursid.typecheck.relations import UNKNOWN, Field, Relation


def joined(left: Relation, right: Relation, join: exp.Join) -> Relation:
    is_whole = left.is_whole and right.is_whole and join.kind not in ("SEMI", "ANTI")
    merged = {each.name.lower() for each in join.args.get("using") or ()}
    if join.method == "NATURAL":
        merged = left.by_name.keys() & right.by_name.keys()
    if not merged and join.method != "NATURAL":
        return Relation(left.fields + right.fields, is_whole, is_whole and left.is_ordered and right.is_ordered)
    # Warehouses differ in where they put the merged columns, and their type may be either side's.
    kept = (each._replace(type="") if _differs(each, right, merged) else each for each in left.fields)
    others = (each for each in right.fields if each.name.lower() not in merged)
    return Relation((*kept, *others), is_whole and left.is_closed and right.is_closed)


def _differs(field: Field, other: Relation, merged: set[str]) -> bool:
    return (key := field.name.lower()) in merged and other.by_name.get(key, Field("")).type != field.type


def narrowed(everything: Relation, star: exp.Expr, replaced: Sequence[Field | None]) -> Relation:
    """After the star's EXCLUDE or EXCEPT, REPLACE and RENAME."""
    if not any(star.args.values()):
        return everything
    excluded, renamed = star.args.get("except_") or [], star.args.get("rename") or []
    named = (*excluded, *(each.this for each in renamed))
    if (
        star.args.get("ilike")
        or not all(replaced)
        or not all(isinstance(each, exp.Column) and not each.table for each in named)
    ):
        return UNKNOWN
    new = {each.name.lower(): each for each in replaced if each}
    gone, names = (
        {each.name.lower() for each in excluded},
        {each.this.name.lower(): each.args["alias"] for each in renamed},
    )
    fields = []
    for each in everything.fields:
        if (key := each.name.lower()) not in gone:
            field = new.get(key, each)
            fields.append(Field(names[key].name, field.type, node=names[key]) if key in names else field)
    # Of two columns with one name, or a name that is not known, it is not clear how many go.
    is_whole = everything.is_closed and (gone | names.keys()) <= everything.by_name.keys()
    return Relation(tuple(fields), is_whole, is_whole and everything.is_ordered)
