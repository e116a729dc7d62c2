# bash completion for provreq. It reads --help, so it knows what the installed program knows.

_provreq() {
    local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} commands command='' word help value words=''

    # bash splits --output=json into three words.
    [[ $current != = ]] || current=''
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}

    commands=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -n $command || $'\n'$commands$'\n' != *$'\n'"$word"$'\n'* ]] || command=$word
    done
    help=$("$program" ${command:+"$command"} --help | sed -n '/^Options:/,/^$/p')
    if [[ $previous =~ ^--?[A-Za-z-]+$ ]]; then
        value=$(sed -En "s/^ +(-., )?$previous(, --[a-z-]+)? ([^ ]+).*/\\3/p" <<<"$help")
    fi

    if [[ -n ${value-} ]]; then
        [[ $value != *'|'* ]] || words=${value//|/ }
    elif [[ $current == -* ]]; then
        words=$(sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ -z $command ]]; then
        words=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _provreq provreq kubectl-provreq
