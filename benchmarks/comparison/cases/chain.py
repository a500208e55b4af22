"""A chain of 30 Python assets that do nothing, on one worker with four slots that is already running.

There are no rows to compare, so each tool's own records must show that every step succeeded.
"""

import sys
from functools import partial

from comparison.bench import PROGRAMS, SLOTS, Bench, Figures
from comparison.case import Case, Contender, Role, Sampler
from comparison.checksums import check_steps
from comparison.targets import Faster, Figure
from comparison.tools import airflow, dagster, ursid

# Airflow's EmptyOperator would never reach a worker.
_DAG = """
from airflow.sdk import DAG, chain, task

@task
def link():
    pass

with DAG("chain", schedule=None):
    chain(*(link() for _ in range({length})))
"""
# With `deps` and no value, nothing passes through an I/O manager.
_DEFINITIONS = """
from dagster import Definitions, asset, define_asset_job
from dagster_celery import celery_executor

def link(number):
    @asset(name=f"link_{{number}}", deps=[f"link_{{number - 1}}"] if number else [])
    def nothing() -> None:
        pass
    return nothing

job = define_asset_job("chain", executor_def=celery_executor)
defs = Definitions(assets=[link(number) for number in range({length})], jobs=[job])
"""


def _length(bench: Bench) -> int:
    return bench.size(30, 2)


def _ursid(bench: Bench, on_cluster: bool = False) -> Sampler:
    (tool := ursid.Ursid(bench, bench.postgres(), on_cluster)).chain(_length(bench))

    def sample(_round: int) -> Figures:
        figures = tool.timed()
        check_steps(tool.steps_succeeded(), _length(bench))
        return figures

    return sample


def _airflow(bench: Bench, settings: dict[str, str]) -> Sampler:
    tool = airflow.Airflow(bench, _DAG.format(length=_length(bench)), settings)

    def sample(round_: int) -> Figures:
        figures = tool.timed("chain", run := f"round_{round_}")
        check_steps(tool.steps_succeeded(run), _length(bench))
        return figures

    return sample


def _dagster(bench: Bench) -> Sampler:
    tool = dagster.Dagster(bench, _DEFINITIONS.format(length=_length(bench)))

    def sample(_round: int) -> Figures:
        figures = tool.timed("chain")
        check_steps(tool.steps_succeeded(), _length(bench))
        return figures

    return sample


def _celery(bench: Bench) -> Sampler:
    redis = bench.redis().url
    command = ["-m", "celery", "--workdir", PROGRAMS, "-A", "celery_chain", "worker", "--concurrency", SLOTS]
    command += ["--without-mingle", "--without-gossip", "--loglevel", "info"]
    bench.service(sys.executable, *command, variables={"REDIS_URL": redis}).await_text(" ready.")
    return lambda _round: bench.timed_program(sys.executable, "celery_chain", _length(bench), REDIS_URL=redis)


_OURS = Figure(ursid.CLUSTER)
CASES = [
    Case(
        "chain",
        "A chain of 30 empty Python assets",
        [
            Contender(ursid.EMBEDDED, Role.URSID, _ursid),
            Contender(ursid.CLUSTER, Role.URSID, partial(_ursid, on_cluster=True)),
            Contender("Airflow", Role.PEER, partial(_airflow, settings={}), airflow.ENVIRONMENT),
            Contender("Airflow, tuned", Role.PEER, partial(_airflow, settings=airflow.TUNED), airflow.ENVIRONMENT),
            Contender("Dagster", Role.PEER, _dagster, dagster.ENVIRONMENT),
            Contender("bare Celery", Role.FLOOR, _celery),
        ],
        [
            Faster(_OURS, [Figure("Airflow")], 20),
            Faster(_OURS, [Figure("Dagster")], 20),
            Faster(_OURS, [Figure("Airflow, tuned")], 7),
        ],
    )
]
