#!/bin/sh
# Installs what the tests marked `npm` need, under .cache/npm: MCP's reference servers and both
# major versions of its TypeScript client.
set -eu
cd "$(dirname "$0")/../.."

if ! command -v npm >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo="sudo"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm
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
