"""@bruin
name: raw.visits
materialization:
  type: table
  strategy: delete+insert
  incremental_key: day
@bruin"""

import os
from datetime import date


def materialize():
    # Call an API here. List its packages in a requirements.txt beside this file.
    day = date.fromisoformat(os.environ["BRUIN_START_DATE"])
    return [{"day": day, "country": code, "visits": visits} for code, visits in (("DE", 12), ("KE", 30), ("PE", 7))]
