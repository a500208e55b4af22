/* @bruin
name: mart.daily_revenue
type: "{{ var.warehouse }}.sql"
description: Revenue by day and category. Each run replaces the days of its window.
depends: [staging.sales]
materialization:
  type: table
  strategy: delete+insert
  incremental_key: sold_on
columns:
  - name: revenue
    checks: [{name: not_null}, {name: positive}]
custom_checks:
  - name: the window's revenue adds up
    query: >
      select (select sum(revenue) from {{ this }} where sold_on between '{{ start_date }}' and '{{ end_date }}')
           - (select sum(amount) from staging.sales where sold_on between '{{ start_date }}' and '{{ end_date }}')
@bruin */

select sold_on, category, count(*) as orders, sum(amount) as revenue
from staging.sales
where sold_on between '{{ start_date }}' and '{{ end_date }}'
group by sold_on, category
