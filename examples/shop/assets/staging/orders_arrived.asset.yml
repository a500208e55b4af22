name: staging.orders_arrived
type: "{{ var.warehouse }}.sensor.query"
description: Holds the marts back until the window's last day has orders.
depends: [raw.orders]
parameters:
  query: select count(*) from raw.orders where cast(placed_at as date) = '{{ end_date }}'
  poke_interval: 5
  timeout: 10m
