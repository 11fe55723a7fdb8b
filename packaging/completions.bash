# Completions for cuckoo-cli and cuckoo-bench, from the table that their --list-options prints.
# manual.sh describes its columns.
# shellcheck shell=bash

_cuckoo_tool() {
  local typed=${COMP_WORDS[COMP_CWORD]} choices
  choices=$("${COMP_WORDS[0]}" --list-options | awk -F '\t' -v typed="${typed:0:1}" '
    BEGIN { count = split(ARGV[1], before, " "); ARGC = 1 }
    { kind[NR] = $1; owner[NR] = $2; names[NR] = $4 }
    $1 == "command" { is_command[$2] = 1 }
    END {
      for (at = 1; at <= count && command == ""; at++)
        if (tolower(before[at]) in is_command) command = tolower(before[at])
      for (row = 1; row <= NR; row++) {
        if (typed == "-") {
          if (kind[row] != "option" || (owner[row] != "" && owner[row] != command)) continue
          if (match(names[row], /--.*/)) print substr(names[row], RSTART)
        } else if (kind[row] == "command" && command == "") {
          print owner[row]
        } else if (kind[row] == "word" && owner[row] == command) {
          print names[row]
        }
      }
    }' "${COMP_WORDS[*]:1:COMP_CWORD-1}")
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$typed")
}

complete -o default -F _cuckoo_tool cuckoo-cli cuckoo-bench
