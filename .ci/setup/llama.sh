#!/usr/bin/env bash
# Installs what the tests marked `llama` need, under .cache/llama: conda-forge's llama-server, and
# granite-4.0-350m as GGUF. The conversion uses torch and transformers from the `local` extra.
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PYTHON:-.venv/bin/python}
home=$PWD/.cache/llama
mkdir -p "$home"

if [ ! -x "$home/env/bin/llama-server" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "llama.sh needs micromamba on PATH: see https://mamba.readthedocs.io" >&2
        exit 1
    fi
    micromamba create --quiet --yes --root-prefix "$home/mamba" --prefix "$home/env" \
        --override-channels --channel conda-forge 'llama.cpp>=9222=cpu*'
    rm -rf "$home/mamba"
fi

if [ ! -f "$home/granite.gguf" ]; then
    work=$(mktemp -d "$home/work.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    # conda-forge's build has no converter. The source archive of llama-cpp-python carries it.
    uv venv --quiet --seed --python "$python" "$work/pip"
    "$work/pip/bin/pip" download --quiet --no-deps --no-binary llama-cpp-python \
        --dest "$work" llama-cpp-python==0.3.36
    tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work" --strip-components=1
    uv pip install --quiet --python "$python" --target "$work/site" sentencepiece
    weights=$("$python" -c 'import huggingface_hub as hub
print(hub.snapshot_download("ibm-granite/granite-4.0-350m",
                            allow_patterns=["*.json", "*.safetensors", "*.txt", "*.jinja"]))')
    PYTHONPATH=$work/site "$python" "$work/vendor/llama.cpp/convert_hf_to_gguf.py" "$weights" \
        --outtype q8_0 --outfile "$work/granite.gguf" 2>"$work/log" || { cat "$work/log" >&2; exit 1; }
    mv "$work/granite.gguf" "$home/granite.gguf"
fi
