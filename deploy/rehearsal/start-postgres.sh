# What docker-compose.yml relies on from the published image: a password, and scripts that run at the first start.
set -eu
if [ ! -e "$PGDATA/PG_VERSION" ]; then
  initdb --encoding UTF8 --auth-local trust --auth-host scram-sha-256 --pwfile <(echo "$POSTGRES_PASSWORD")
  echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
  pg_ctl start --options "-c listen_addresses="
  for script in /docker-entrypoint-initdb.d/*.sql; do psql --set ON_ERROR_STOP=1 --file "$script"; done
  pg_ctl stop
fi
exec postgres -c 'listen_addresses=*'
