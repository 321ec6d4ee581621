#!/bin/sh
# Installs what the tests marked `diagrams` need: Graphviz, Mermaid under .cache/mermaid, and a
# browser for Mermaid to draw in.
set -eu
cd "$(dirname "$0")/../.."

missing=""
command -v dot >/dev/null || missing="graphviz"
command -v npm >/dev/null || missing="$missing nodejs npm"
command -v google-chrome >/dev/null || command -v chromium >/dev/null || missing="$missing chromium"
if [ -n "$missing" ]; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo="sudo"
    $sudo apt-get update -qq
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

# Sites and notebooks lag behind Mermaid's releases, so an older major version is checked too.
packages="mermaid@13 mermaid11@npm:mermaid@11"
if [ "$(cat .cache/mermaid/installed 2>/dev/null)" != "$packages" ]; then
    mkdir -p .cache/mermaid
    # shellcheck disable=SC2086
    npm install --prefix .cache/mermaid --no-audit --no-fund --ignore-scripts $packages
    echo "$packages" >.cache/mermaid/installed
fi
