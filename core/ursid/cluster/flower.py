"""The app for `celery --app ursid.cluster.flower flower`. Left to itself, Flower accepts any certificate."""

import os
import sys

from ursid.cluster import broker
from ursid.cluster.urls import checked_url
from ursid.errors import UrsidError

try:
    _url = checked_url(os.environ.get("CELERY_BROKER_URL", ""))
    broker.refuse_if_unusable(_url)
except UrsidError as error:
    sys.exit(f"error: {str(error).replace('URSID_BROKER', 'CELERY_BROKER_URL')}")

app = broker.celery_app(_url)
