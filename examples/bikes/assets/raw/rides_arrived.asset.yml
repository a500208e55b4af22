name: raw.rides_arrived
type: bq.sensor.query
depends: [raw.rides]
parameters:
  query: select exists(select 1 from raw.rides where date(started_at) = "{{ end_date }}")
  timeout: 10m
