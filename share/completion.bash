# shellcheck shell=bash
# Completion of `braid` for bash. It reads the command's own help, so it knows every subcommand and flag.
_braid() {
  local command=("${1/#\~\//$HOME/}") current=$2 previous=$3 word help names
  COMPREPLY=()
  help=$("${command[@]}" --help 2>/dev/null) || return
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return
    [[ $help == *$'\nSubcommands:'*$'\n'"  $word "* ]] || continue
    command+=("$word")
    help=$("${command[@]}" --help)
  done
  if [[ $current == -* ]]; then
    names=$(sed -n 's/^  \(-[^ ]*\).*/\1/p' <<<"$help" | tr , '\n')
  elif [[ ${command[1]:-} =~ ^(check|qualify)$ && $previous =~ ^--(case|exclude)$ ]]; then
    names=$("${command[0]}" check --list | cut -d ' ' -f 1)
  elif [[ $previous == --memory ]]; then
    names='auto gpu host'
  else
    names=$(sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$names" -- "$current")
}
complete -o default -F _braid braid
