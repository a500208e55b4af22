"""A pipeline as a team would write it, of any size: seeds and Python at the top, then layers of templated SQL."""

from pathlib import Path

import yaml

_CONFIG = {"environments": {"default": {"connections": {"duckdb": [{"name": "warehouse", "path": "shop.duckdb"}]}}}}
_PIPELINE = {
    "name": "shop",
    "schedule": "daily",
    "start_date": "2024-01-01",
    "default_connections": {"duckdb": "warehouse"},
    "variables": {"least": {"type": "integer", "default": 1}, "country": {"type": "string", "default": "NL"}},
    "default": {"owner": "data@example.com"},
}
_MACRO = "{% macro rounded(column) %}round({{ column }}, 2){% endmacro %}\n"
_TYPES = {"id": "bigint", "customer_id": "bigint", "day": "date", "country": "varchar", "status": "varchar"}
_TYPES |= {"amount": "double", "tax": "double", "items": "bigint"}
_PYTHON = """import pandas as pd

from lib.orders import orders


def materialize():
    return pd.DataFrame(orders(NUMBER))
"""
_LIBRARY = """import datetime


def orders(count):
    row = {"day": datetime.date(2024, 1, 1), "country": "NL", "status": "paid", "amount": 9.5, "tax": 2.0, "items": 1}
    return [{"id": each, "customer_id": each % 7, **row} for each in range(count + 1)]
"""
_SQL = """with recent as (
    select id, customer_id, day, country, status, amount, tax, items
    from FIRST
    where day between '{{ start_date }}' and '{{ end_date }}' and items >= {{ var.least }}
),
totals as (
    select customer_id, sum(amount) as spent, count(*) as orders
    from SECOND
    where status <> 'cancelled'
    group by customer_id
)
select
    r.id,
    r.customer_id,
    r.day,EXTRA
    coalesce(r.country, '{{ var.country }}') as country,
    case when t.spent > NUMBER then 'loyal' else r.status end as status,
    AMOUNT as amount,
    r.tax / nullif(t.orders, 0) as tax,
    row_number() over (partition by r.customer_id order by r.day) as items
from recent as r
left join totals as t on t.customer_id = r.customer_id
"""
_EXTRA = ("r.amount", "r.tax", "r.items", "coalesce(t.spent, 0)")


def asset_name(number: int, assets: int = 500) -> str:
    """There are ten layers, and the first is `raw`."""
    layer = number // (assets // 10)
    return f"{'raw' if layer == 0 else 'staging' if layer < 4 else 'mart'}.orders_{number}"


def write_pipeline(root: Path, assets: int = 500, extra_columns: int = 0) -> list[str]:
    """Gives each asset's file, in order. Nothing is wrong with it, and no two queries are the same."""
    files = {".bruin.yml": yaml.safe_dump(_CONFIG), "pipeline.yml": yaml.safe_dump(_PIPELINE)}
    files |= {"macros/money.sql": _MACRO, "lib/orders.py": _LIBRARY, "requirements.txt": "pandas\n"}
    files["assets/raw/orders.csv"] = f"{','.join(_TYPES)}\n1,1,2024-01-01,NL,paid,9.5,2.0,1\n"
    own = dict(_asset(number, assets, extra_columns) for number in range(assets))
    for file, text in (files | own).items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text)
    return list(own)


def _asset(number: int, assets: int, extra_columns: int) -> tuple[str, str]:
    name, width = asset_name(number, assets), assets // 10
    columns: list[dict[str, object]] = [
        {"name": column, "type": kind, "description": f"The order's {column}."} for column, kind in _TYPES.items()
    ]
    columns[0] |= {"primary_key": True, "checks": [{"name": "not_null"}, {"name": "unique"}]}
    header = {"name": name, "description": f"Orders, step {number}.", "tags": ["orders"], "columns": columns}
    stem = f"assets/{name.replace('.', '/')}"
    if number < width and number % 2:
        return f"{stem}.asset.yml", _yaml(header, type="duckdb.seed", parameters={"path": "orders.csv"})
    if number < width:
        code = _PYTHON.replace("NUMBER", str(number))
        return f"{stem}.py", f'"""@bruin\n{_yaml(header, materialization={"type": "table"})}@bruin"""\n{code}'
    above = (number // width - 1) * width
    first, second = (asset_name(above + (number + step) % width, assets) for step in (0, 1))
    amount = "r.amount" if number % 5 else "{{ rounded('r.amount') }}"
    query = _SQL.replace("FIRST", first).replace("SECOND", second).replace("NUMBER", str(number))
    extra = "".join(f"\n    {_EXTRA[each % len(_EXTRA)]} as extra_{each}," for each in range(extra_columns))
    query = query.replace("AMOUNT", amount).replace("EXTRA", extra)
    how = {"type": "table", "strategy": "delete+insert", "incremental_key": "day"}
    keys = _yaml(header, type="duckdb.sql", depends=[first, second], materialization=how)
    return f"{stem}.sql", f"/* @bruin\n{keys}@bruin */\n{query}"


def _yaml(header: dict[str, object], **more: object) -> str:
    return yaml.safe_dump({"name": header["name"], **more, **header}, sort_keys=False)
