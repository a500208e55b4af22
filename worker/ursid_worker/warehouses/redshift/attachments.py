"""The owner, grants and comments of a table or view, all of which go when it is dropped."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Self

from ursid.frozen import frozen
from ursid.names import TableName, unquoted
from ursid_worker.relations import Relation
from ursid_worker.warehouses.redshift.dialect import DIALECT
from ursid_worker.warehouses.redshift.inspection import RELATIONS, being

if TYPE_CHECKING:
    from ursid_worker.warehouses.redshift.warehouse import Redshift

_OWNERSHIP = f"SELECT pg_get_userbyid(relowner), array_to_string(relacl, ',') FROM {RELATIONS} WHERE {{which}}"
_COMMENTS = f"""
SELECT attname, description FROM {RELATIONS} JOIN pg_description ON objoid = own.oid
LEFT JOIN pg_attribute ON attrelid = own.oid AND attnum = objsubid WHERE {{which}}
"""
# A table's own list has neither roles nor columns.
_OTHER_GRANTS = """
SELECT privilege_type, identity_type, identity_name, '' FROM svv_relation_privileges
WHERE namespace_name = {schema} AND relation_name = {name} AND identity_type = 'role'
UNION ALL SELECT privilege_type, identity_type, identity_name, column_name FROM svv_column_privileges
WHERE namespace_name = {schema} AND relation_name = {name}
"""
_LISTED = re.compile(r'(group )?((?:"[^"]*")+|[^=,"]*)=([\w*]*)/(?:(?:"[^"]*")+|[^,]*)')
_PRIVILEGES = {"r": "SELECT", "a": "INSERT", "w": "UPDATE", "d": "DELETE", "x": "REFERENCES"}
_PRIVILEGES |= {"D": "DROP", "P": "TRUNCATE", "A": "ALTER"}


class Grant(NamedTuple):
    privilege: str
    grantee: str
    column: str = ""
    may_pass_on: bool = False

    def on(self, relation: Relation) -> str:
        return f"{self.privilege}{self.column and f' ({DIALECT.name(self.column)})'} ON {relation.sql}"


@frozen
class Attachments:
    table: TableName
    owner: str
    grants: frozenset[Grant]
    # By column. The relation's own is under the empty name.
    comments: dict[str, str]

    @classmethod
    def of(cls, db: "Redshift", table: TableName) -> Self:
        ((owner, listed),) = db.rows(_OWNERSHIP.format(which=being(table)))
        others = db.rows(_OTHER_GRANTS.format(schema=DIALECT.text(table.schema), name=DIALECT.text(table.name)))
        grants = {Grant(privilege, _grantee(kind, name), column) for privilege, kind, name, column in others}
        grants |= {each for each in _listed_grants(listed or "") if each.grantee != DIALECT.name(owner)}
        comments = {column or "": text for column, text in db.rows(_COMMENTS.format(which=being(table)))}
        return cls(table, owner, frozenset(grants), comments)

    def restore(self, db: "Redshift") -> None:
        """On what has taken the name. What was on a column that is gone ends with that column."""
        new, fresh = db.described(self.table), self.of(db, self.table)
        # Default privileges can give the new one what had been taken from the old.
        for grant in sorted(fresh.grants - self.grants):
            db.execute(f"REVOKE {grant.on(new)} FROM {grant.grantee}")
        for grant in sorted(self.grants - fresh.grants):
            if not grant.column or grant.column in new.columns:
                option = " WITH GRANT OPTION" if grant.may_pass_on else ""
                db.execute(f"GRANT {grant.on(new)} TO {grant.grantee}{option}")
        kept = {name: text for name, text in self.comments.items() if name in new.columns}
        db.comment(new, self.comments.get("", ""), kept)
        if fresh.owner != self.owner:
            db.execute(f"ALTER TABLE {new.sql} OWNER TO {DIALECT.name(self.owner)}")


def _listed_grants(listed: str) -> Iterator[Grant]:
    for group, name, letters in _LISTED.findall(listed):
        grantee = _grantee("group" if group else "user" if name else "public", unquoted(name))
        for letter, star in re.findall(r"(\w)(\*?)", letters):
            # The other letters are left over from Postgres, and allow nothing.
            if letter in _PRIVILEGES:
                yield Grant(_PRIVILEGES[letter], grantee, may_pass_on=bool(star))


def _grantee(kind: str, name: str) -> str:
    return "PUBLIC" if kind == "public" else f"{'' if kind == 'user' else f'{kind.upper()} '}{DIALECT.name(name)}"
