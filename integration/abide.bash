#!/usr/bin/env bash
# Completion for Bash, and for Zsh after bashcompinit. The options and the rules come from the program itself.
_abide() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} job=run choices=
    case ${COMP_WORDS[1]} in check | grade | merge | inspect) job=${COMP_WORDS[1]} ;; esac
    if [[ $word == -* ]]; then
        choices=$("$1" "$job" --help | grep -oE -- '--[a-z][a-z0-9-]+' | sort -u)
    elif [[ $previous == explain || $previous == --allow ]]; then
        choices=$("$1" explain | grep -oE '^[a-z-]+ ')
    elif [[ $previous == --* ]]; then
        choices=$("$1" "$job" --help | sed -nE "s/^ +$previous ([a-z-]+(\|[a-z-]+)*)( .*)?$/\1/p" | tr '|' ' ')
    elif ((COMP_CWORD == 1)); then
        choices="run check call verify grade merge lab inspect explain sdk"
    fi
    # shellcheck disable=SC2207 # Zsh has no mapfile, and no choice holds a space.
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _abide abide
