#!/bin/bash
# cross-packages.sh ARCHITECTURE prints the Debian packages of its input, as a build for that
# architecture needs them. Another one than the machine's must first be added to dpkg.
set -euo pipefail
if [[ $1 == "$(dpkg --print-architecture)" ]]; then
  cat
else
  sed -E "s/^g\+\+$/crossbuild-essential-$1/; /^lib(cli11|cuckoo)-dev$/! s/^lib.*/&:$1/"
fi
