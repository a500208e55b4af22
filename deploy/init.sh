#!/bin/sh
# Writes what docker-compose.yml needs and git ignores: files of variables, and the example set up for Postgres.
set -eu
cd "$(dirname "$0")/.."

for made in .env coordinator.env worker.env deploy/shop; do
  if [ -e "$made" ]; then
    echo "error: $made exists already, and Postgres keeps the passwords of its first start." >&2
    echo "To start over: docker compose down --volumes; rm -r .env coordinator.env worker.env deploy/shop" >&2
    exit 1
  fi
done

# A scheduled run takes no flags, so the copy has Postgres for its defaults.
mkdir deploy/shop
cp -R examples/shop/assets deploy/shop/
sed 's/^default_environment: .*/default_environment: postgres/' examples/shop/.bruin.yml > deploy/shop/.bruin.yml
sed 's/default: duckdb$/default: pg/' examples/shop/pipeline.yml > deploy/shop/pipeline.yml
chmod -R a+rX deploy/shop

# Hexadecimal, so that it needs no quoting in a URL.
secret() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
token=$(secret) flower=$(secret) warehouse=$(secret)
umask 077

cat > .env <<END
# The folder that holds your .bruin.yml.
URSID_PROJECT=./deploy/shop

URSID_TOKEN=$token
FLOWER_PASSWORD=$flower
REDIS_PASSWORD=$(secret)
S3_SECRET=$(secret)
POSTGRES_PASSWORD=$(secret)
STORE_PASSWORD=$(secret)
WAREHOUSE_PASSWORD=$warehouse
END

cat > coordinator.env <<END
# The variables that notification connections and \`schema_prefix\` refer to.
END

cat > worker.env <<END
# The variables that .bruin.yml refers to, and any that assets read.
PGHOST=postgres
PGPORT=5432
PGUSER=warehouse
PGPASSWORD=$warehouse
PGDATABASE=warehouse
END

cat <<END
Wrote .env, coordinator.env, worker.env and deploy/shop. After \`docker compose up --build --detach\`:
  Ursid   http://127.0.0.1:8080/?token=$token
  Flower  http://127.0.0.1:5555 (user ursid, password $flower)
END
