name: raw.products
type: "{{ var.warehouse }}.seed"
description: What the shop sells.
parameters:
  path: products.csv
columns:
  - name: sku
    checks: [{name: unique}]
  - name: price
    type: decimal(8, 2)
    checks: [{name: positive}]
