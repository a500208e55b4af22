/* @bruin
name: staging.sales
type: "{{ var.warehouse }}.sql"
description: Paid orders with their value.
depends: [staging.orders_arrived, raw.orders, raw.products]
materialization:
  type: view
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
