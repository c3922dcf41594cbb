#!/bin/sh
# Installs Ollama, llama.cpp and a 135M model for tests/samplers/test_real_servers.py, outside the tree.
# A second run does nothing.
set -eu

cache="${MODEL_SERVERS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/funsearch/model-servers}"
model=SmolLM2-135M-Instruct

install() {
    [ -e "$cache/$1/.complete" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "$0: needs micromamba on PATH, to install $2 from conda-forge" >&2
        exit 1
    fi
    rm -rf "${cache:?}/$1"
    micromamba create --yes --quiet --prefix "$cache/$1" --override-channels --channel conda-forge "$2"
    touch "$cache/$1/.complete"
}

mkdir -p "$cache"
# One environment each: beside llama.cpp's libraries, Ollama crashes when it loads a model.
install ollama 'ollama=0.24=cpu*'
install llama.cpp 'llama.cpp=9222=cpu*'

if [ ! -e "$cache/$model/.complete" ]; then
    install hub huggingface_hub
    # One file to a call: for several, `hf` first asks for a listing, which not every mirror serves.
    for file in config.json generation_config.json merges.txt model.safetensors \
        special_tokens_map.json tokenizer.json tokenizer_config.json vocab.json; do
        "$cache/hub/bin/hf" download --quiet --local-dir "$cache/$model" "HuggingFaceTB/$model" "$file" >/dev/null
    done
    touch "$cache/$model/.complete"
fi
echo "Model servers are in $cache"
