"""For tests that see and meddle with the requests to BigQuery."""

import re


def without_its_receipt(script):
    """Less the statements that a write to BigQuery has for its receipt's sake, and for that of its hooks."""
    ours = r"(BEGIN|COMMIT) TRANSACTION;|BEGIN$|END;|EXCEPTION |.*_ursid_progress|.*\._ursid_commits`|-- Its entry"
    return [line for line in script.split("\n") if not re.match(ours, line)]


def rows(project, name="s.t"):
    return project.warehouse.column(f"select n from {name} order by n")


def publishes(sql):
    sql = "\n".join(without_its_receipt(sql))
    return any(f"{words} `" in sql for words in ("INSERT INTO", "MERGE INTO", "OR REPLACE TABLE", "OR REPLACE VIEW"))


def scripts(proxy):
    """The text of each job since the last call. A load has none."""
    found = [job.get("query", {}).get("query", "") for job in proxy.jobs]
    proxy.jobs.clear()
    return found
