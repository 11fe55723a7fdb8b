# Completions for cuckoo-cli and cuckoo-bench. They are read from --help, so they cannot fall behind.
# shellcheck shell=bash

_cuckoo_tool() {
  local typed=${COMP_WORDS[COMP_CWORD]} help commands word command='' choices=''
  help=$("${COMP_WORDS[0]}" --help)
  commands=$(sed -nE '/^Subcommands:/,/^$/s/^  ([a-z-]+) .*/\1/p' <<<"$help")
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -z $command && -n $word ]] && grep -qxFe "$word" <<<"$commands"; then command=$word; fi
  done
  if [[ $typed == -* ]]; then
    [[ -z $command ]] || help+=$'\n'$("${COMP_WORDS[0]}" "$command" --help)
    choices=$(sed -nE 's/^  (-[a-z],)?(--[a-z0-9-]+).*/\2/p' <<<"$help" | sort -u)
  elif [[ -z $command ]]; then
    choices=$commands
  elif [[ $command == watch ]]; then
    choices='fetchers mutations deletions evictions connevents'
  elif [[ $command == stats ]]; then
    choices='settings items slabs conns hotkeys curve prefixes extstore reset'
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$typed")
}

complete -o default -F _cuckoo_tool cuckoo-cli cuckoo-bench
