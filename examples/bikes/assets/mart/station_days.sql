/* @bruin
name: mart.station_days
type: bq.sql
description: Rides from each station on each day.
depends: [raw.rides_arrived, raw.rides, raw.stations]
materialization:
  type: table
  strategy: time_interval
  incremental_key: ride_date
  time_granularity: date
  partition_by: ride_date
columns:
  - name: rides
    description: Rides that began at the station.
    checks: [{name: positive}]
@bruin */

select
    date(rides.started_at) as ride_date,
    stations.name as station,
    count(*) as rides,
    countif(rides.minutes > 30) as long_rides
from `raw.rides` as rides
join `raw.stations` as stations on stations.id = rides.station_id
where date(rides.started_at) between "{{ start_date }}" and "{{ end_date }}"
group by ride_date, station
