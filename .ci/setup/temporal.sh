#!/usr/bin/env bash
# Installs what the tests marked `temporal` need: conda-forge's Temporal CLI, under .cache/temporal.
# The tests start and stop its development server themselves.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=$PWD/.cache/temporal

if [ ! -x "$home/env/bin/temporal" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "temporal.sh needs micromamba on PATH: see https://mamba.readthedocs.io" >&2
        exit 1
    fi
    micromamba create --quiet --yes --root-prefix "$home/mamba" --prefix "$home/env" \
        --override-channels --channel conda-forge temporalio-cli
    rm -rf "$home/mamba"
fi
