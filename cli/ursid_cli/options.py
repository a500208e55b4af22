"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    PLAIN = "plain"
    JSON = "json"


Output = Annotated[Format, Option("--output", "-o", help="The form of the result.")]
StartDate = Annotated[str, Option(metavar="TIME", help="The window's start: an ISO date or time. [default: yesterday]")]
EndDate = Annotated[
    str,
    Option(metavar="TIME", help="Its end, inclusive. A bare date is that day's midnight. [default: end of yesterday]"),
]
EnvironmentName = Annotated[
    str, Option("--environment", "--env", "-e", metavar="NAME", help="An environment of the config file.")
]
ConfigFile = Annotated[
    Path | None, Option(envvar="BRUIN_CONFIG_FILE", metavar="FILE", help="The connections. [default: .bruin.yml]")
]
EnvFile = Annotated[Path | None, Option(metavar="FILE", help="A file of NAME=value lines to add to the environment.")]
Variables = Annotated[
    list[str] | None, Option("--var", metavar="NAME=VALUE", help="Set a variable, or several as a JSON object.")
]
Variant = Annotated[str, Option(metavar="NAME", help="A variant of the pipeline.")]
FullRefresh = Annotated[bool, Option("--full-refresh", "-r", help="Rebuild each table from the pipeline's start date.")]
ApplyModifiers = Annotated[
    bool, Option("--apply-interval-modifiers", help="Shift each asset's window by its `interval_modifiers`.")
]
Tags = Annotated[list[str] | None, Option("--tag", "-t", metavar="TAG", help="Only assets with this tag.")]
ExcludedTags = Annotated[list[str] | None, Option("--exclude-tag", metavar="TAG", help="No assets with this tag.")]
Selector = Annotated[str, Option(metavar="TEXT", help="Choose assets in dbt's grammar, like 'tag:daily,+mart.sales'.")]
Downstream = Annotated[bool, Option("--downstream", help="Also all that depends on the chosen assets.")]
Force = Annotated[bool, Option("--force", "-f", help="Do not ask before running in a production environment.")]
Broker = Annotated[str | None, Option(metavar="URL", help="The cluster's Redis. [env: URSID_BROKER]")]
StorageUrl = Annotated[str | None, Option(metavar="URL", help="s3://BUCKET/PREFIX or a folder. [env: URSID_STORAGE]")]
StateUrl = Annotated[str | None, Option(metavar="URL", help="A Postgres run store. [env: URSID_STATE]")]
NoColor = Annotated[bool, Option("--no-color", help="Print without colour.")]
