# Commands, flags and backends come from --help, so this also completes a program built on the library:
#   complete -o default -F _twinrail PROGRAM
_twinrail() {
  local program=$1 word=$2 previous=$3 help words
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$program" --help | sed -n '1,/^Subcommands:/Id; s/^  \([a-z]\+\) .*/\1/p')"
  else
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      words=$(sed -n 's/^ \+\(-h, *\)\?\(--[a-z-]\+\).*/\2/p' <<<"$help")
    elif [[ $previous == --set || $previous == --vary ]]; then
      words=$("$program" params | sed -n 's/\.N\./.0./g; s/^\([a-z0-9_.]\+\)\( .*\)\?$/\1=/p')
      compopt -o nospace 2>/dev/null
    elif [[ $previous == --backend || $previous == --format ]]; then
      words=$(sed -n "s/^ *$previous [^{]*{\([^}]*\)}.*/\1/p" <<<"$help" | tr , ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _twinrail twinrail
