/* @bruin
name: mart.customers
type: "{{ var.warehouse }}.sql"
description: What each customer has spent so far.
depends: [staging.sales, raw.customers]
materialization:
  type: table
columns:
  - name: id
    checks: [{name: unique}]
@bruin */

select
    customers.id,
    customers.name,
    coalesce(sum(sales.amount), 0) as spent,
    coalesce(sum(sales.amount), 0) >= {{ var.vip_spend }} as is_vip
from raw.customers
left join staging.sales on sales.customer_id = customers.id
group by customers.id, customers.name
