/* @bruin
name: mart.visits_by_country
type: duckdb.sql
depends: [raw.countries, raw.visits]
materialization:
  type: table
columns:
  - name: country
    checks: [{name: unique}, {name: not_null}]
@bruin */

select countries.name as country, sum(visits.visits) as visits
from raw.visits
join raw.countries on countries.code = visits.country
group by countries.name
