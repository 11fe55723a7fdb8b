#!/bin/bash
# manual.sh PROGRAM OUTPUT.gz writes a manual page from the program's own help.
set -euo pipefail
program=$1

# Each subcommand has options that the program's help leaves out.
describe_subcommands() {
  local subcommand
  for subcommand in $("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\).*/\1/p'); do
    printf '[SUBCOMMANDS IN FULL]\n.SS %s\n.nf\n' "$subcommand"
    "$program" "$subcommand" --help | sed -e '/^$/d' -e '/--help/d' -e 's/\\/\\e/g'
    echo .fi
  done
}

summary=$("$program" --help | sed -n '1s/\.$//p')
help2man --no-info --name "${summary,}" --include <(
  printf '[SEE ALSO]\ncuckood(1), cuckoo-cli(1), cuckoo-bench(1), /usr/share/doc/cuckood\n'
  describe_subcommands
) "$program" | gzip -9n >"$2"
