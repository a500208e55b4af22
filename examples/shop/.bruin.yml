# A real project keeps this file out of git. This one holds no secret: the password comes from the environment.
default_environment: default
environments:
  default:
    connections:
      duckdb:
        - name: shop
          path: shop.duckdb
  postgres:
    connections:
      postgres:
        - name: shop
          host: ${PGHOST}
          port: ${PGPORT}
          username: ${PGUSER}
          password: ${PGPASSWORD}
          database: ${PGDATABASE}
