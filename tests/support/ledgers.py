"""Assets whose rows tell when they were built, and what `ursid assets` says of them."""

import json

from support.projects import table

BY_DAY = table("time_interval", incremental_key="dt", time_granularity="date")
A_DAY = "select date '{{ start_date }}' as dt, 1 as n, '{{ run_id }}' as built"


def days(first, last=None):
    """Of March 2024."""
    return f"--start-date 2024-03-{first:02} --end-date 2024-03-{last or first:02}"


def states(project, arguments):
    """For each asset: its state and reason, or for one with windows the first day and the last of each span."""
    printed = project.ursid(f"assets {arguments} --output json")
    return {each["name"]: _spans(each) or (each["state"], each["reason"]) for each in json.loads(printed)}


def _spans(asset):
    return [
        (int(each["start"][8:10]), int(each["end"][8:10]) - 1, *filter(None, (each["state"], each["reason"])))
        for each in asset["spans"]
    ]


def decisions(project, command, status=0):
    """Runs it, and gives what it did with each asset, with the number of windows."""
    printed = project.ursid(f"{command} --output json", status)
    found = json.JSONDecoder().raw_decode(printed[printed.index('{\n  "') :])[0]["decisions"]
    return sorted((each["asset"], each["action"], each["windows"]) for each in found)


def day_numbers(project, name):
    return [each.day for each in project.warehouse.column(f"select dt from {name} order by 1")]
