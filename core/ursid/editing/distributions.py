"""Which package on PyPI gives a module."""

import re

# Each module that goes by another name than its package. For many, the module's own name is someone else's package.
KNOWN = {
    "airflow": "apache-airflow",
    "apiclient": "google-api-python-client",
    "attr": "attrs",
    "azure.core": "azure-core",
    "azure.cosmos": "azure-cosmos",
    "azure.data.tables": "azure-data-tables",
    "azure.eventhub": "azure-eventhub",
    "azure.identity": "azure-identity",
    "azure.keyvault.secrets": "azure-keyvault-secrets",
    "azure.kusto.data": "azure-kusto-data",
    "azure.servicebus": "azure-servicebus",
    "azure.storage.blob": "azure-storage-blob",
    "azure.storage.filedatalake": "azure-storage-file-datalake",
    "azure.storage.queue": "azure-storage-queue",
    "binance": "python-binance",
    "bruin": "bruin-sdk",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "camelot": "camelot-py",
    "cassandra": "cassandra-driver",
    "Crypto": "pycryptodome",
    "Cryptodome": "pycryptodomex",
    "cv2": "opencv-python-headless",
    "databricks.connect": "databricks-connect",
    "databricks.sdk": "databricks-sdk",
    "databricks.sql": "databricks-sql-connector",
    "dateutil": "python-dateutil",
    "decouple": "python-decouple",
    "delta": "delta-spark",
    "discord": "discord.py",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "PyMuPDF",
    "gi": "PyGObject",
    "git": "GitPython",
    "github": "PyGithub",
    "gitlab": "python-gitlab",
    "google.ads": "google-ads",
    "google.analytics.admin": "google-analytics-admin",
    "google.analytics.data": "google-analytics-data",
    "google.api_core": "google-api-core",
    "google.auth": "google-auth",
    "google.cloud.exceptions": "google-cloud-core",
    "google.cloud.secretmanager": "google-cloud-secret-manager",
    "google.cloud.sql": "cloud-sql-python-connector",
    "google.genai": "google-genai",
    "google.generativeai": "google-generativeai",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "gridfs": "pymongo",
    "grpc": "grpcio",
    "hubspot": "hubspot-api-client",
    "imblearn": "imbalanced-learn",
    "jose": "python-jose",
    "jwt": "PyJWT",
    "kafka": "kafka-python",
    "ldap": "python-ldap",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "multipart": "python-multipart",
    "mysql.connector": "mysql-connector-python",
    "MySQLdb": "mysqlclient",
    "nacl": "PyNaCl",
    "newsapi": "newsapi-python",
    "odf": "odfpy",
    "office365": "Office365-REST-Python-Client",
    "opensearchpy": "opensearch-py",
    "OpenSSL": "pyOpenSSL",
    "osgeo": "GDAL",
    "pdfminer": "pdfminer.six",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "prestodb": "presto-python-client",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "pylab": "matplotlib",
    "ruamel": "ruamel.yaml",
    "serial": "pyserial",
    "shapefile": "pyshp",
    "shopify": "ShopifyAPI",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slack": "slackclient",
    "slugify": "python-slugify",
    "snappy": "python-snappy",
    "snowflake.connector": "snowflake-connector-python",
    "snowflake.snowpark": "snowflake-snowpark-python",
    "snowflake.sqlalchemy": "snowflake-sqlalchemy",
    "socks": "PySocks",
    "speech_recognition": "SpeechRecognition",
    "tabula": "tabula-py",
    "telegram": "python-telegram-bot",
    "umap": "umap-learn",
    "vertexai": "google-cloud-aiplatform",
    "weaviate": "weaviate-client",
    "websocket": "websocket-client",
    "whois": "python-whois",
    "yaml": "PyYAML",
    "zmq": "pyzmq",
}
_GOOGLE_CLOUD = (
    "aiplatform bigquery bigquery_datatransfer bigquery_storage bigtable dataproc datastore firestore kms language "
    "logging monitoring pubsub spanner speech storage tasks translate vision"
)
KNOWN |= {f"google.cloud.{name}": f"google-cloud-{name.replace('_', '-')}" for name in _GOOGLE_CLOUD.split()}

# Many packages share each of these, so the first word says nothing.
_NAMESPACES = "azure backports databricks dbt google jaraco mysql opentelemetry snowflake zope"
# What a project calls its own modules, and what only Python 2 or a hosted notebook has. PyPI's are strangers'.
_NOT_PACKAGES = (
    "api app assets awsglue base client common conf config configs constants core credentials data database db dbutils "
    "etl functions helper helpers ingest ingestion lib libs loader logger macros main model models modules pipeline "
    "pipelines schema schemas scripts services settings shared sources src test tests tools transform util utilities "
    "utils ConfigParser cPickle httplib Queue StringIO urllib2 urlparse distutils imp cgi"
)
_NEVER_GUESSED = {*_NAMESPACES.split(), *_NOT_PACKAGES.split()}


def known_distribution(module: str) -> str | None:
    """`module` is dotted, and may go on to a name inside it."""
    # Google's clients have their API's version in their names, as `pubsub_v1` has.
    parts = [re.sub(r"_v\d\w*$", "", part) for part in module.split(".")]
    prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((KNOWN[each] for each in prefixes if each in KNOWN), None)


def distribution_of(module: str) -> str | None:
    """Most packages are named as their module is. None where that would be a bad guess."""
    top = module.partition(".")[0]
    may_guess = top not in _NEVER_GUESSED and re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", top, re.ASCII)
    return known_distribution(module) or (top.replace("_", "-") if may_guess else None)
