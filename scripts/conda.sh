#!/usr/bin/env bash
# Sourced by the other scripts.

conda_client() {
    command -v micromamba || command -v mamba || command -v conda
}

# conda_install FOLDER [OPTION...] PACKAGE...: makes FOLDER from conda-forge, unless it already holds just that.
conda_install() {
    local folder=$1 client
    shift
    [[ $(cat "$folder/pins" 2>/dev/null) != "$*" ]] || return 0
    client=$(conda_client) || { echo "abide: install micromamba, mamba or conda, then run the command again" >&2 && return 125; }
    echo "abide: installing from conda-forge into $folder" >&2
    rm -rf "$folder"
    "$client" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 </dev/null
    echo "$*" >"$folder/pins"
}
