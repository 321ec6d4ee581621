#!/bin/sh
# Installs what the tests marked `spreadsheet` need: LibreOffice Calc.
set -eu

if ! command -v localc >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo="sudo"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends libreoffice-calc
fi
