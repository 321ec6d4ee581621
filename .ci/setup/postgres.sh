#!/usr/bin/env bash
# Installs what the tests marked `postgres` need: conda-forge's Postgres under .cache/postgres,
# and Debian's PgBouncer. The tests start and stop the servers themselves.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=$PWD/.cache/postgres

if [ ! -x "$home/env/bin/postgres" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "postgres.sh needs micromamba on PATH: see https://mamba.readthedocs.io" >&2
        exit 1
    fi
    micromamba create --quiet --yes --root-prefix "$home/mamba" --prefix "$home/env" \
        --override-channels --channel conda-forge postgresql
    rm -rf "$home/mamba"
fi

if ! PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo="sudo"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends pgbouncer
fi
