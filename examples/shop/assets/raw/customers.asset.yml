name: raw.customers
type: "{{ var.warehouse }}.seed"
description: The businesses that buy from the shop.
parameters:
  path: customers.csv
columns:
  - name: id
    type: integer
    checks: [{name: unique}, {name: not_null}]
