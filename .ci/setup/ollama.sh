#!/usr/bin/env bash
# Installs what the tests marked `ollama` need, under .cache/ollama: conda-forge's Ollama, and a
# model that is made here. Ollama is not started, and pulls nothing.
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PYTHON:-.venv/bin/python}
home=$PWD/.cache/ollama
mkdir -p "$home"

if [ ! -x "$home/env/bin/ollama" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "ollama.sh needs micromamba on PATH: see https://mamba.readthedocs.io" >&2
        exit 1
    fi
    micromamba create --quiet --yes --root-prefix "$home/mamba" --prefix "$home/env" \
        --override-channels --channel conda-forge 'ollama=0.24.0=cpu*'
    rm -rf "$home/mamba"
fi

if [ ! -d "$home/site/gguf" ]; then
    uv pip install --quiet --python "$python" --target "$home/site" gguf
fi
PYTHONPATH=$home/site "$python" .ci/setup/parrot.py "$home/parrot.gguf"
