"""@bruin
name: raw.orders
description: One row for each order in the window. Made up here, where a real pipeline would call the shop's API.
materialization:
  type: table
  strategy: merge
columns:
  - name: order_id
    primary_key: true
  - name: status
    checks:
      - name: accepted_values
        value: [paid, refunded]
@bruin"""

import os
import random

import pandas as pd

SKUS = ["0101", "0102", "0103", "0201", "0202", "0301", "0302", "0303"]
ORDERS_PER_DAY = 40


def orders_of(day):
    chance = random.Random(day.toordinal())
    return pd.DataFrame(
        {
            "OrderID": f"{day:%Y%m%d}-{number:03}",
            "CustomerID": chance.randint(1, 8),
            "SKU": chance.choice(SKUS),
            "Quantity": chance.randint(1, 6),
            "Status": "refunded" if chance.random() < 0.05 else "paid",
            "PlacedAt": day + pd.Timedelta(minutes=chance.randrange(24 * 60)),
        }
        for number in range(ORDERS_PER_DAY)
    )


def materialize():
    days = pd.date_range(os.environ["BRUIN_START_DATE"], os.environ["BRUIN_END_DATE"])
    print(f"Fetching orders from {days[0]:%F} to {days[-1]:%F}")
    for day in days:
        yield orders_of(day)
