name: bikes
schedule: daily
start_date: 2024-05-01

default_connections:
  google_cloud_platform: gcp-default

metadata_push:
  bigquery: true
