"""Which modules come with a package, because it depends on them."""

from collections.abc import Collection

from ursid.editing.distributions import known_distribution

# What so many packages depend on that one which is not listed below may well bring it.
_COMMON_MODULES = """
    aiohttp attr attrs boto3 botocore bs4 certifi click cryptography dateutil dotenv duckdb fsspec google httpx jinja2
    joblib jwt loguru lxml matplotlib numpy openpyxl orjson packaging pandas pendulum pil pkg_resources polars psutil
    pyarrow pydantic pyproj pytz regex requests rich scipy setuptools shapely six sklearn sqlalchemy sqlglot tabulate
    tenacity torch tqdm typing_extensions tzdata urllib3 yaml
"""
_BRINGS_NOTHING_COMMON = """
    attrs certifi click colorama cowsay duckdb et_xmlfile humanize idna inflection iniconfig jinja2 loguru lxml numpy
    openpyxl orjson packaging pillow polars psutil psycopg2 psycopg2_binary pyjwt pymongo pymysql python_dotenv
    python_slugify pytz pyyaml pyzmq redis regex six tabulate tenacity termcolor toml tomli toolz tqdm
    typing_extensions tzdata unidecode urllib3 xlrd xlsxwriter xmltodict
"""
_PANDAS = "numpy dateutil pytz tzdata six"
_REQUESTS = "requests urllib3 certifi"
_GOOGLE = f"google cryptography typing_extensions {_REQUESTS}"
_MATPLOTLIB = "numpy dateutil six pil packaging"
# In lower case. An older version may bring more than the newest, and counts.
_BRINGS = {
    **dict.fromkeys(_BRINGS_NOTHING_COMMON.split(), ""),
    "beautifulsoup4": "typing_extensions",
    "boto3": "botocore dateutil six urllib3",
    "bruin_sdk": f"pandas duckdb pyarrow {_PANDAS} {_GOOGLE}",
    "faker": "dateutil six tzdata typing_extensions",
    "google_cloud_bigquery": f"{_GOOGLE} dateutil six packaging",
    "google_cloud_storage": _GOOGLE,
    "httpx": "certifi typing_extensions",
    "matplotlib": _MATPLOTLIB,
    "pandas": _PANDAS,
    "psycopg": "typing_extensions",
    "pyarrow": "numpy",
    "pydantic": "typing_extensions",
    "python_dateutil": "six",
    "renart": "",
    "requests": _REQUESTS,
    "rich": "typing_extensions",
    "scikit_learn": "numpy scipy joblib",
    "scipy": "numpy",
    "seaborn": f"pandas matplotlib scipy {_PANDAS} {_MATPLOTLIB}",
    "sqlalchemy": "typing_extensions",
}
_COMMON = frozenset(_COMMON_MODULES.split())


def may_bring(packages: Collection[str], module: str) -> bool:
    """All are in lower case, and `module` is a name without dots."""
    return module in _COMMON and any(module in _BRINGS.get(each, module).split() for each in packages)


def is_well_known(dotted: str) -> bool:
    """Whether it is the name of a package's module, and so hardly of the project's own."""
    top = dotted.partition(".")[0].lower()
    return top in _COMMON or top in _BRINGS or bool(known_distribution(dotted))
