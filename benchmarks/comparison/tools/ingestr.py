"""ingestr, at its defaults but for the column of load times, which no other contender writes."""

import sysconfig
from pathlib import Path

from rig import warehouses

from comparison.bench import Bench, Database, Failure, Figures
from comparison.environments import Environment

# Later releases download their program at run time.
ENVIRONMENT = Environment("ingestr", "ingestr==1.1.22 duckdb==2.0.1")


def timed(bench: Bench, db: Database, file: Path, table: str, strategy: str) -> Figures:
    variables = {"INGESTR_DISABLE_TELEMETRY": "true"}
    if isinstance(db, warehouses.DuckDB):
        destination, variables = f"duckdb://{db.path}", variables | _duckdb_driver(bench)
    else:
        destination = f"{db.url}?sslmode=disable"
    options = [f"--source-uri=parquet://{file}", f"--source-table={file.stem}", f"--dest-uri={destination}"]
    options += [f"--dest-table={table}", f"--incremental-strategy={strategy}", "--progress=log", "--no-load-timestamp"]
    options += ["--primary-key=id"] * (strategy == "merge")
    return bench.timed(ENVIRONMENT.program("ingestr"), "ingest", "--yes", *options, variables=variables)


def _duckdb_driver(bench: Bench) -> dict[str, str]:
    """Offers the DuckDB in Python's wheel as a driver: ingestr would otherwise download one, of any version."""
    [driver] = ENVIRONMENT.folder.glob("lib/*/site-packages/_duckdb.*.so")
    # The wheel's library refers to Python's symbols, although the driver never calls them.
    python = Path(sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0")
    if not python.exists():
        raise Failure("its DuckDB driver needs a Python with a shared library")
    manifest = f'manifest_version = 1\n[Driver]\nentrypoint = "duckdb_adbc_init"\nshared = "{driver}"\n'
    return {"ADBC_DRIVER_PATH": str(bench.write("drivers/duckdb.toml", manifest).parent), "LD_PRELOAD": str(python)}
