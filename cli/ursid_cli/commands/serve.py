import logging
from typing import Annotated

from typer import Option

from ursid.errors import UsageError
from ursid_cli import options


def serve(
    path: options.Project = None,
    port: options.Port = 8080,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    env_file: options.EnvFile = None,
    no_schedules: options.NoSchedules = False,
    public_url: Annotated[
        str, Option(envvar="URSID_PUBLIC_URL", metavar="URL", help="Where people reach the page, for links to it.")
    ] = "",
    flower_url: Annotated[
        str, Option(envvar="URSID_FLOWER_URL", metavar="URL", help="Where the page's link to Flower leads.")
    ] = "",
    broker: options.Broker = None,
    storage: options.StorageUrl = None,
    state: options.StateUrl = None,
) -> None:
    """Run every pipeline on its schedule, with a web page, an API and metrics."""
    from ursid.settings import Settings
    from ursid.workspace import absolute, load_env_file
    from ursid_cli import serving
    from ursid_coordinator.serving.catalog import Catalog

    for flag, url in (("--public-url", public_url), ("--flower-url", flower_url)):
        if url and not url.startswith(("http://", "https://")):
            raise UsageError(f"{flag} is not a web address.", "Begin it with http:// or https://.")
    load_env_file(env_file)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.WARNING)
    logging.getLogger("ursid").setLevel(logging.INFO)
    catalog = Catalog(absolute(path), config_file and config_file.absolute(), environment)
    addresses = serving.Addresses(host, port, public_url, flower_url)
    serving.serve(catalog, Settings.read(broker, storage, state), addresses, env_file, schedules=not no_schedules)
