"""For tests that see and meddle with the requests to BigQuery."""


def rows(project, name="s.t"):
    return project.warehouse.column(f"select n from {name} order by n")


def publishes(sql):
    return any(f"{words} `" in sql for words in ("INSERT INTO", "MERGE INTO", "OR REPLACE TABLE", "OR REPLACE VIEW"))


def scripts(proxy):
    """The text of each job since the last call. A load has none."""
    found = [job.get("query", {}).get("query", "") for job in proxy.jobs]
    proxy.jobs.clear()
    return found
