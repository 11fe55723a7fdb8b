#!/bin/bash
# notices.sh [PACKAGES] prints the notices that must go with our programs: those of the libraries that
# are compiled into them, and those of the Debian packages named, whose files are shipped beside them.
# With --only before the packages, it leaves out the first kind, which take two megabytes.
set -euo pipefail
compiled_in=(libboost1.81-dev libcli11-dev libfmt-dev libspdlog-dev libtomlplusplus-dev
             libxxhash-dev libzstd-dev)
if [[ ${1:-} == --only ]]; then
  compiled_in=()
  shift
fi

cat <<'END'
cuckood is copyright of its authors, who have not yet chosen a licence for it.

It comes with the software below, as Debian packages it and without changes. Debian's archive has the
source of each version. The licences that these notices refer to are in /usr/share/common-licenses.
END
for package in "${compiled_in[@]}" "$@"; do
  dpkg-query -Wf '\n======== ${Package}, from ${source:Package} ${source:Version}\n\n' "$package"
  cat "/usr/share/doc/${package%:*}/copyright"
done
