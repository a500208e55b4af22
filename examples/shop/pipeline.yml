name: shop
schedule: daily
start_date: 2024-01-01

default:
  connection: shop

variables:
  # `duckdb` or `pg`: the same SQL runs on both.
  warehouse:
    type: string
    enum: [duckdb, pg]
    default: duckdb
  vip_spend:
    type: number
    minimum: 0
    default: 400

# Rows that unit tests share.
fixtures:
  - name: products
    asset: raw.products
    rows:
      - {sku: "0101", category: coffee, price: 9.50}
