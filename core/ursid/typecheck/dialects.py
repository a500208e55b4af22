"""Where the warehouses differ in what a name can mean. Dialects go by sqlglot's names."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Columns that no table lists, and keywords that sqlglot takes for columns.
_IMPLICIT_NAMES = _words("""
    rowid oid ctid xmin xmax cmin cmax tableoid insertxid deletexid rownum level nextval currval connect_by_isleaf
    user session_user system_user current_user current_role current_catalog current_schema current_database
    current_path current_timezone current_user_id current_aws_account current_namespace current_date current_time
    current_timestamp current_datetime localtime localtimestamp sysdate systimestamp utc_date utc_time utc_timestamp
    default unknown all identitycol rowguidcol
    alias row_to_json to_json to_jsonb
""")
# Keywords only as a function's argument: parts of dates, and the names of types, forms and modes.
_ARGUMENT_WORDS = _words("""
    millennium millennia millenium mil mils century centuries c cent cents decade decades dec decs epoch era julian
    year years y yy yyy yyyy yr yrs isoyear yearofweek yearofweekiso quarter quarters q qq qtr qtrs month months m mm
    mon mons week weeks w wk ww wy woy weekofyear isoweek iso_week isowk isoww weekiso day days d dd dy dw dow doy
    dayofmonth dayofweek dayofweekiso dayofyear yearday weekday isodow dow_iso dw_iso weekday_iso week_iso
    weekofyeariso weekofyear_iso hour hours h hh hr hrs minute minutes mi n min mins second seconds s ss sec secs
    millisecond milliseconds ms msec msecs msecond mseconds millisec millisecs millisecon microsecond microseconds us
    usec usecs usecond useconds mcs microsec microsecs nanosecond nanoseconds ns nsec nanosec nsecond nseconds
    nanosecs epoch_second epoch_seconds epoch_millisecond epoch_milliseconds epoch_microsecond epoch_microseconds
    epoch_nanosecond epoch_nanoseconds timezone timezone_hour timezone_minute tz tzh tzm tzoffset monday tuesday
    wednesday thursday friday saturday sunday date time datetime timestamp nfc nfd nfkc nfkd both leading trailing
    signed unsigned char varchar binary int integer float double decimal numeric string boolean json max
""")

# Where `a` and "A" are one name.
IGNORE_CASE = frozenset({"duckdb", "bigquery", "mysql", "tsql", "trino", "athena", "databricks"})
# Where a UNION of text with a number is an error, and not text.
STRICT_UNIONS = frozenset({"postgres", "bigquery", "trino", "athena"})
# Where a truth value is a number.
NUMERIC_BOOLEANS = frozenset({"mysql", "tsql", "clickhouse"})
# Where a column without an alias is named for the function that makes it.
NAMED_FOR_FUNCTIONS = frozenset({"postgres", "redshift"})
# Where sqlglot takes the table in `FROM a AS s, s.t` for an array.
IMPLICIT_UNNESTS = frozenset({"bigquery", "redshift"})
# Functions that sqlglot does not know to give several columns.
EXPANDING_FUNCTIONS = frozenset(
    {"inline", "inline_outer", "stack", "json_tuple", "untuple", "unlist", "unnest", "variant_explode", "columns"}
)


def is_implicit(name: str) -> bool:
    """Warehouses and loaders mark their own columns, as in `_TABLE_SUFFIX`, `METADATA$ACTION` and `$path`."""
    return name in _IMPLICIT_NAMES or name.startswith(("_", "@", "#")) or "$" in name


def is_argument_word(name: str) -> bool:
    return name in _ARGUMENT_WORDS or name.startswith("sql_tsi_")
