# shellcheck shell=bash
# grctl lists the candidates itself. It exits with 1 where the word is a file's name.

_grctl() {
    local line=${COMP_LINE:0:COMP_POINT} words candidates word typed
    # COMP_WORDS would split addresses and KEY=VALUE.
    # shellcheck disable=SC2162 # a backslash is to quote here
    read -a words <<<"$line"
    [[ $line == *[^\\][[:space:]] ]] && words+=("")
    words=("${words[@]/#\~\//$HOME/}")
    COMPREPLY=()
    if ! candidates=$("${words[0]}" --complete "${words[@]:1}" 2>/dev/null); then
        compopt -o default
        return
    fi
    # bash replaces only what follows the last "=" or ":".
    typed=${words[-1]%"${words[-1]##*[=:]}"}
    while IFS=$'\t' read -r word _; do
        # Clients choose some of these words, so they are quoted.
        word=${word#"$typed"}
        [[ $word ]] && printf -v word %q "$word" && COMPREPLY+=("$word")
    done <<<"$candidates"
    return 0
}

complete -F _grctl grctl
