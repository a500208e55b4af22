name: raw.countries
type: duckdb.seed
parameters:
  path: countries.csv
