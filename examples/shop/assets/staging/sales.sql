/* @bruin
name: staging.sales
type: "{{ var.warehouse }}.sql"
description: Paid orders with their value.
depends: [staging.orders_arrived, raw.orders, raw.products]
materialization:
  type: view
unit_tests:
  - name: a paid order is worth its quantity times the price
    fixtures: [products]
    inputs:
      - asset: raw.orders
        rows:
          - {order_id: A-1, customer_id: 7, placed_at: 2024-03-01 23:30:00, sku: "0101", quantity: 3, status: paid}
    expected:
      rows:
        - {order_id: A-1, sold_on: 2024-03-01, category: coffee, amount: 28.50}
      match: exact
  - name: a refunded order is no sale
    fixtures: [products]
    inputs:
      - asset: raw.orders
        rows:
          - {order_id: A-1, customer_id: 7, placed_at: 2024-03-01 09:00:00, sku: "0101", quantity: 1, status: refunded}
    expected:
      count: 0
@bruin */

select
    orders.order_id,
    orders.customer_id,
    cast(orders.placed_at as date) as sold_on,
    products.category,
    orders.quantity * products.price as amount
from raw.orders
join raw.products on products.sku = orders.sku
where orders.status = 'paid'
