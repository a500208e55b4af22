"""fakesnow, held to Snowflake's rules where it is more lenient. It runs in an environment of its own.

usage: snowflake_server.py PORT PASSWORD

`/seen` tells the logins and statements so far. `/stall` takes a pattern, and statements that match it then wait until
they are cancelled or it is given another.
"""

import asyncio
import gzip
import importlib
import json
import re
import sys
import uuid
from dataclasses import dataclass, field
from string import Template

from sqlglot import exp
from sqlglot.errors import SqlglotError

_DDL = re.compile(r"(create|alter(?! session)|drop|undrop|comment|grant|revoke)\b", re.IGNORECASE)
_PARQUET_OPTIONS = ("USE_LOGICAL_TYPE = TRUE", "BINARY_AS_TEXT = FALSE", "NULL_IF = ()")
_OWN = "_fs_global._fs_information_schema"
_NAME = r'(?:\S+\.)?"?(\w+)"?\."?(\w+)"?'
_GUARDING = re.compile(rf"alter (?:table|view) {_NAME} .*?\b(?:add|set) ((?:\w+ )+policy|tag) ", re.IGNORECASE)
_REPLACING = re.compile(rf"(?:create or replace|drop) (?:transient |secure )?(table|view) {_NAME}", re.IGNORECASE)
# fakesnow has no nanoseconds. In a result, a time with this fraction of a second gets 8 of them.
_FRACTION = 777_007_000


class Refusal(Exception):
    """Its arguments are a number and a message."""


@dataclass
class Session:
    id: int
    in_transaction: bool = False
    # By their ids, the statements that have not ended.
    running: dict = field(default_factory=dict)


def mend_fakesnow():
    import pyarrow.compute as pc
    from fakesnow import arrow, expr, info_schema, transforms, variables
    from fakesnow.transforms import transforms as inner

    def edited(template, old, new):
        assert old in template.template
        return Template(template.template.replace(old, new))

    info_schema.SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW = edited(
        info_schema.SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW,
        'to_timestamp(0)::timestamptz AS "CREATED"',
        'to_timestamp(table_oid) AS "CREATED"',
    )
    inner.SQL_DESCRIBE_TABLE = edited(inner.SQL_DESCRIBE_TABLE, 'NULL::VARCHAR AS "comment"', 'comment AS "comment"')
    noting, as_integer, as_struct = (
        info_schema.insert_table_comment_sql,
        transforms.integer_precision,
        arrow.timestamp_to_sf_struct,
    )
    info_schema.insert_table_comment_sql = lambda *table: noting(*table[:3], (table[3] or "").replace("'", "''"))
    # NUMBER(38,0) has more digits than the BIGINT that it would become.
    transforms.integer_precision = lambda node: node if node.args.get("expressions") else as_integer(node)
    # DuckDB's own MERGE takes any expression.
    transforms.merge = lambda node: [node]
    command = expr.key_command
    expr.key_command = lambda node: "UPDATE" if isinstance(node, exp.Merge) else command(node)
    inline = variables.Variables.inline_variables
    variables.Variables.inline_variables = lambda self, sql: inline(self, sql) if self._variables else sql

    def with_nulls(times):
        found = as_struct(times := times.combine_chunks())
        epoch, fraction, *zone = found.flatten()
        fraction = pc.if_else(pc.equal(fraction, _FRACTION), _FRACTION + 8, fraction).cast("int32")
        return type(found).from_arrays([epoch, fraction, *zone], fields=list(found.type), mask=times.is_null())

    arrow.timestamp_to_sf_struct = with_nulls


class Front:
    def __init__(self, password):
        # In the package, a function has the name of this module.
        server = importlib.import_module("fakesnow.server")
        self._fake, self._password, self._sessions = server, password, {}
        self._duck = server.shared_fs.duck_conn.cursor()
        self._duck.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL threads = 1")
        self._seen, self._stalled = {"logins": [], "statements": [], "cancelled": []}, ""
        # By schema and name: the kinds of policies that each has, a view's query, and whether it is secure.
        self._guards, self._queries, self._secure = {}, {}, set()
        # DuckDB fails the second of two sessions where Snowflake has it wait.
        self._turn = asyncio.Lock()

    async def seen(self, request):
        return self._fake.JSONResponse(self._seen)

    async def stall(self, request):
        self._stalled = (await request.body()).decode()
        return self._fake.Response()

    async def forget(self, request):
        self._seen = {key: [] for key in self._seen}
        self._guards, self._queries, self._secure = {}, {}, set()
        return self._fake.Response()

    async def login(self, request):
        given = (await _body(request))["data"]
        self._seen["logins"].append(given | dict(request.query_params))
        if not given.get("TOKEN") and given.get("PASSWORD") != self._password:
            return self._refusal(390100, "Incorrect username or password was specified.")
        async with self._turn:
            answer = json.loads((await self._fake.login_request(request)).body)
        session = self._sessions[token := answer["data"]["token"]] = Session(len(self._sessions) + 1)
        answer["data"] |= {"masterToken": token, "sessionId": session.id}
        answer["data"] |= {"validityInSeconds": 86400, "masterValidityInSeconds": 86400}
        return self._fake.JSONResponse(answer)

    async def logout(self, request):
        if connection := self._fake.sessions.get(self._fake.to_token(request)):
            async with self._turn:
                connection._duck_conn.close()
        return await self._fake.session(request)

    async def query(self, request):
        session, body = self._sessions[self._fake.to_token(request)], await _body(request)
        self._seen["statements"].append(sql := body["sqlText"])
        session.running[query := str(uuid.uuid4())] = sql
        try:
            while self._stalled and re.search(self._stalled, sql):
                await asyncio.sleep(0.02)
                if query not in session.running:
                    self._seen["cancelled"].append(sql)
                    raise Refusal(604, "SQL execution canceled")
            async with self._turn:
                return await self._run(request, session, body, _tree(sql))
        except Refusal as refusal:
            return self._refusal(*refusal.args)
        finally:
            session.running.pop(query, None)

    async def _run(self, request, session, body, tree):
        # Snowflake drops the comments before a statement.
        sql = re.sub(r"^(--.*\n)+", "", body["sqlText"])
        self._enforce(session, sql, tree)
        plain = json.dumps(body | {"sqlText": self._stand_in_for(session, sql) or sql}).encode()
        request._body = gzip.compress(plain, 1) if request.headers.get("Content-Encoding") == "gzip" else plain
        if isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW") and not tree.args.get("exists"):
            self._duck.execute(f"DELETE FROM {_OWN}._fs_columns_ext WHERE {_about(tree)}")
        answer = json.loads((await self._fake.query_request(request)).body)
        if not answer["success"]:
            return self._fake.JSONResponse(answer)
        if isinstance(tree, exp.Transaction | exp.Commit | exp.Rollback):
            session.in_transaction = isinstance(tree, exp.Transaction)
        if "stageInfo" in answer["data"]:
            answer["data"]["overwrite"] = True
            answer["data"]["stageInfo"] |= {"region": "", "endPoint": request.url.netloc}
        self._keep_comments(tree)
        self._keep_guards(sql)
        return self._fake.JSONResponse(answer)

    def _enforce(self, session, sql, tree):
        if session.in_transaction and _DDL.match(sql):
            raise Refusal(1, f"This would commit the open transaction: {sql}")
        if isinstance(tree, exp.Copy) and not all(each in sql for each in _PARQUET_OPTIONS):
            raise Refusal(1, "With its default options, Parquet loads as other values.")
        if found := re.match(r'SHOW .* IN SCHEMA .*"(.+)"$', sql):
            known = "SELECT 1 FROM duckdb_schemas() WHERE schema_name = ?"
            if not self._duck.execute(known, [found[1]]).fetchall():
                raise Refusal(2043, "Object does not exist, or operation cannot be performed.")
        for change in tree.find_all(exp.AlterColumn) if isinstance(tree, exp.Alter) else ():
            if new := change.args.get("dtype"):
                where = "schema_name = ? AND table_name = ? AND column_name = ?"
                names = [_name(each) for each in (*tree.this.parts[-2:], change.this)]
                ((old,),) = self._duck.execute(
                    f"SELECT data_type FROM duckdb_columns() WHERE {where}", names
                ).fetchall()
                if _fixed_part(exp.DataType.build(old, "duckdb")) != _fixed_part(new) or change.args.get("using"):
                    raise Refusal(2108, f"cannot change column {change.name} from type {old} to {new}")

    def _stand_in_for(self, session, sql):
        """For what fakesnow lacks."""
        if sql == "SELECT CURRENT_TRANSACTION()":
            return f"SELECT {1 if session.in_transaction else 'NULL'}"
        if _GUARDING.match(sql):
            return "SELECT 'done'"
        if sql.startswith(('CREATE TEMPORARY TABLE "', "CREATE OR REPLACE SECURE VIEW")):
            return re.sub("TEMPORARY |SECURE ", "", sql, count=1)
        if found := re.match(rf"SELECT GET_DDL\('TABLE', '(?:{_NAME}')?", sql):
            # As for a role that may not see the policies.
            guards = "".join(f" WITH {each} #unknown_policy" for each in self._guards.get(found.groups(), ()))
            query = self._queries.get(found.groups())
            view = "secure view" if found.groups() in self._secure else "view"
            rest = f"{view} V(POLICY){guards} as {query}" if query else f"TABLE T (TAG INT COMMENT 'with tag'){guards}"
            return f"SELECT {exp.convert(f'create or replace {rest};').sql('snowflake')}"
        if re.match(r"SHOW (FILE FORMAT|STREAM|TASK|PIPE|USER FUNCTION)S", sql):
            return "SELECT 1 WHERE false"
        if found := re.match(r"SELECT SYSTEM\$CANCEL_(?:ALL_QUERIES|QUERY)\('?([\w-]+)", sql):
            for each in self._sessions.values():
                for query in [query for query in each.running if found[1] in (query, str(each.id))]:
                    del each.running[query]
            return "SELECT 'cancelled'"
        if found := re.search(r"TABLE\(\S+query_history_by_session\(SESSION_ID => (\d+)\)\)", sql):
            running = [
                pair for each in self._sessions.values() if each.id == int(found[1]) for pair in each.running.items()
            ]
            rows = [("", "CREATE OR REPLACE TABLE", "SUCCESS"), *((*pair, "RUNNING") for pair in running)]
            history = exp.values(rows, "history", ["query_id", "query_text", "execution_status"]).sql("snowflake")
            return sql.replace(found[0], history)
        return None

    def _keep_guards(self, sql):
        if found := _GUARDING.match(sql):
            self._guards.setdefault((found[1].upper(), found[2].upper()), []).append(found[3].upper())
        elif found := _REPLACING.match(sql):
            self._guards.pop(name := (found[2].upper(), found[3].upper()), None)
            self._queries[name] = found[1].upper() == "VIEW" and sql.partition(" AS\n")[2]
            (self._secure.add if "SECURE" in found[0] else self._secure.discard)(name)

    def _keep_comments(self, tree):
        if not isinstance(tree, exp.Create | exp.Alter) or tree.args.get("kind") not in ("TABLE", "VIEW"):
            return
        is_new = isinstance(tree, exp.Create) and not tree.args.get("exists")
        if is_new and not tree.find(exp.SchemaCommentProperty):
            self._duck.execute(f"DELETE FROM {_OWN}._fs_tables_ext WHERE {_about(tree)}")
        for column in tree.find_all(exp.ColumnDef, exp.AlterColumn):
            note = column.find(exp.CommentColumnConstraint)
            if text := note.this if note else column.args.get("comment"):
                table = ".".join(each.sql("duckdb") for each in tree.find(exp.Table).parts[-2:])
                self._duck.execute(f"COMMENT ON COLUMN db.{table}.{column.this.sql('duckdb')} IS {text.sql('duckdb')}")

    def _refusal(self, number, message):
        data = {"errorCode": f"{number:06}", "sqlState": "42000"}
        return self._fake.JSONResponse({"data": data, "code": f"{number:06}", "message": message, "success": False})


async def _body(request):
    body = await request.body()
    return json.loads(gzip.decompress(body) if request.headers.get("Content-Encoding") == "gzip" else body)


def _tree(sql):
    try:
        return None if sql.startswith(("SELECT", "SHOW", "INSERT")) else exp.maybe_parse(sql, dialect="snowflake")
    except SqlglotError:
        return None


def _name(identifier):
    return identifier.name if identifier.args.get("quoted") else identifier.name.upper()


def _about(tree):
    schema, name = (
        exp.convert(each).sql("duckdb") for each in ["PUBLIC", *map(_name, tree.find(exp.Table).parts)][-2:]
    )
    return f"ext_table_schema = {schema} AND ext_table_name = {name}"


def _fixed_part(kind):
    """What ALTER COLUMN cannot change: all but a length or a precision."""
    if kind.is_type("decimal", *exp.DataType.INTEGER_TYPES):
        return "number", kind.expressions[1].name if len(kind.expressions) > 1 else "0"
    return "text" if kind.is_type(*exp.DataType.TEXT_TYPES) else kind.this


def main(port, password):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Route

    mend_fakesnow()
    front = Front(password)
    own = {"/session/v1/login-request": front.login, "/queries/v1/query-request": front.query, "/session": front.logout}
    own |= {"/seen": front.seen, "/stall": front.stall, "/forget": front.forget}
    routes = [Route(path, answer, methods=["POST"]) for path, answer in own.items()]
    uvicorn.run(Starlette(routes=[*routes, *front._fake.routes]), host="127.0.0.1", port=int(port), log_level="error")


if __name__ == "__main__":
    main(*sys.argv[1:])
