#!/bin/bash
# manual.sh PROGRAM OUTPUT.gz writes a manual page from the table that `PROGRAM --list-options` prints.
# Its columns, with tabs between them, are the kind of row, the command that it belongs to, its
# section, its names, the name of its value, and its help. The kinds are program, command, option,
# word (which completions offer after that command) and footer.
set -euo pipefail
program=$1

"$program" --list-options | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' |
  awk -F '\t' -v version="$("$program" --version)" '
  $1 == "program" {
    name = $4
    printf ".TH %s 1 \"\" \"%s\"\n.SH NAME\n", toupper(name), version
    printf "%s \\- %s%s\n", name, tolower(substr($6, 1, 1)), substr($6, 2, length($6) - 2)
    printf ".SH SYNOPSIS\n.B %s\n%s\n", name, $5
  }
  $1 == "command" {
    if (!commands++) print ".SH COMMANDS"
    printf ".SS %s\n\\&%s\n", $2, $6
  }
  $1 == "option" {
    if ($2 == "" && $3 != section) printf ".SH %s\n", toupper(section = $3)
    gsub(/,/, ", ", $4)
    printf ".TP\n\\fB%s\\fR%s\n\\&%s\n", $4, $5 == "" ? "" : " \\fI" $5 "\\fR", $6
  }
  $1 == "footer" { printf ".SH NOTES\n\\&%s\n", $6 }
  END { print ".SH SEE ALSO\ncuckood(1), cuckoo\\-cli(1), cuckoo\\-bench(1), /usr/share/doc/cuckood" }
' | gzip -9n >"$2"
