# shellcheck shell=bash
# Bash completion for stackwell. It reads commands and options from --help, so they match the installed version.
_stackwell() {
    local word=${COMP_WORDS[COMP_CWORD]} choices
    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n 's/^  \([a-z-]*\)  .*/\1/p')
    elif [[ $word == -* ]]; then
        choices="--help $("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-[a-z-]*\).*/\1/p')"
    elif [[ $3 == --event ]]; then
        choices='cpu wall alloc heap lock park block goroutine'
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}
complete -o default -F _stackwell stackwell
