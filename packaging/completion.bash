# shellcheck shell=bash
# Bash completion for hopstitch and hoptapd, read from their --help. Where it offers nothing, bash offers files.

_hopstitch_from_help() {
    local program=$1 word=$2 command=() choices
    [[ $program != *hopstitch ]] || ((COMP_CWORD == 1)) || command=("${COMP_WORDS[1]}")
    # The words after `--` are another program's.
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    if [[ $word == -* ]]; then
        choices=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u)
    elif [[ $program == *hopstitch ]] && ((COMP_CWORD == 1)); then
        choices=$("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
    elif ((COMP_CWORD == 2 && ${#command[@]})); then
        # A command's own verbs are the other small words of its usage.
        choices=$("$program" "${command[@]}" --help 2>/dev/null | sed '/^$/q' | tr ' ()' '\n' | grep -xE '[a-z]+' |
            grep -vxF -e hopstitch -e "${command[0]}" | sort -u)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _hopstitch_from_help hopstitch hoptapd
