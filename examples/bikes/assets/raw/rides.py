"""@bruin
name: raw.rides
description: One row for each ride. Made up here, where a real pipeline would call the operator's API.
materialization:
  type: table
  strategy: merge
  partition_by: started_at
  cluster_by: [station_id]
columns:
  - name: id
    primary_key: true
  - name: station_id
    foreign_key: {table: raw.stations, column: id}
    checks: [{name: relationships}]
depends: [raw.stations]
@bruin"""

import os
import random
from datetime import UTC, datetime, timedelta

RIDES_PER_DAY = 60


def materialize():
    day, last = (datetime.fromisoformat(os.environ[f"BRUIN_{edge}_DATE"]) for edge in ("START", "END"))
    while day <= last:
        chance = random.Random(day.toordinal())
        for number in range(RIDES_PER_DAY):
            yield {
                "id": f"{day:%Y%m%d}-{number}",
                "station_id": chance.randint(1, 4),
                "started_at": day.replace(tzinfo=UTC) + timedelta(minutes=chance.randrange(24 * 60)),
                "minutes": round(chance.uniform(3, 45), 1),
            }
        day += timedelta(days=1)
