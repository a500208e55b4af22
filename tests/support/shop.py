"""A small project for the language server's tests."""

SECRET = "canary-8Hq2x"
REPORT = "assets/s/report.sql"


def sql(body, header="depends: [s.clean]\n"):
    return f"/* @bruin\ntype: duckdb.sql\nmaterialization: {{type: table}}\n{header}@bruin */\n{body}"


FILES = {
    ".bruin.yml": f"""environments:
  default:
    connections:
      duckdb: [{{name: duckdb-default, path: shop.duckdb}}]
      generic: [{{name: api-key, value: {SECRET}}}]
""",
    "pipeline.yml": """name: shop
variables:
  region: {type: string, default: eu, description: Where we sell.}
  days:
    type: integer
    default: 7
""",
    "macros/money.sql": "{# Cents as euros. #}\n"
    "{% macro euros(cents, digits=2) %}round({{ cents }} / 100, {{ digits }}){% endmacro %}",
    "assets/s/people.csv": "id,full_name\n1,Ada\n",
    "assets/s/people.asset.yml": """name: s.people
type: duckdb.seed
description: Everyone <b>we</b> know.
parameters: {path: people.csv}
columns:
  - {name: id, type: integer, description: Given at sign-up.}
""",
    "assets/s/clean.sql": sql("select * from s.people", "depends: [s.people]\n"),
    "assets/s/orders.sql": sql('select 1 as id, 250 as cents, 3 as "Unit Count" where {{ var.days }} > 0', ""),
    "assets/s/named.sql": sql("select c.full_name as who, {{ euros('1') }} as fee from s.clean c"),
    "assets/s/cards.sql": sql("select upper(who) as card from s.named", "depends: [s.named]\n"),
    REPORT: sql("select id, full_name from s.clean"),
}


def write_shop(root):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
