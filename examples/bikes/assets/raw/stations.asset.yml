name: raw.stations
type: bq.seed
parameters:
  path: stations.csv
columns:
  - name: id
    type: integer
    checks: [{name: unique}]
