#!/bin/sh
# Installs what the tests marked `npm` need, under .cache/npm: MCP's reference servers and both
# major versions of its TypeScript client.
set -eu
cd "$(dirname "$0")/../.."

# The clients need Node 20, and a distribution's may be older. The tests look here first too.
PATH=$PWD/.cache/node/bin:$PATH
if ! command -v npm >/dev/null ||
    ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "npm.sh needs Node 20 or later, or micromamba: see https://mamba.readthedocs.io" >&2
        exit 1
    fi
    micromamba create --quiet --yes --root-prefix "$PWD/.cache/mamba" --prefix "$PWD/.cache/node" \
        --override-channels --channel conda-forge 'nodejs>=20'
    hash -r
fi

scope=@modelcontextprotocol
packages="$scope/server-everything@~2026.8.31 $scope/server-filesystem@~2026.8.31"
packages="$packages $scope/sdk@~1.32.3 $scope/client@~2.6.0"
if [ "$(cat .cache/npm/installed 2>/dev/null)" != "$packages" ]; then
    mkdir -p .cache/npm
    # shellcheck disable=SC2086
    npm install --prefix .cache/npm --no-audit --no-fund --ignore-scripts $packages
    echo "$packages" >.cache/npm/installed
fi
