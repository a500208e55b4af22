"""Projects whose history is the last few days."""

from datetime import UTC, datetime, timedelta

from support.projects import table

BY_DAY = table("delete+insert", incremental_key="day")
EACH_DAY = """
    select d::date as day, 1 as n
    from generate_series(date '{{ start_date }}', date '{{ end_date }}', interval 1 day) t(d)
"""


def ago(days):
    return str(datetime.now(UTC).date() - timedelta(days))


def days_of(upstream):
    return f"select day, n from {upstream} where day between '{{{{ start_date }}}}' and '{{{{ end_date }}}}'"


def build(project, first, last, arguments=""):
    """From so many days ago through so many."""
    project.ursid(f"backfill {arguments} --start-date {ago(first)} --end-date {ago(last)}")
