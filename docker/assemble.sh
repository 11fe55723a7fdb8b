#!/bin/bash
# assemble.sh PROGRAMS TOOLS ARCHITECTURE MINIMAL SHELL lays out the image's files: in MINIMAL those of
# both images, and in SHELL those that the default image adds from TOOLS. It runs none of them, since
# they may be for another architecture.
set -euo pipefail
programs=$1 tools=$2 architecture=$3 minimal=$4 shell=$5
notices=$(dirname "$0")/../packaging/notices.sh

libraries_of() { lddtree -l "$@" | grep -E '^(/usr)?/lib' | sort -u; }

# A file may be recorded under either of its names, with or without /usr.
packages_of() {
  local file
  for file; do dpkg -S "$file" "/usr$file" 2>/dev/null || true; done |
    sed -nE "s/^([^: ]+:$architecture): .*/\1/p" | sort -u
}

mkdir "$minimal" "$shell"
cd "$minimal"
install -D -t usr/local/bin "$programs"/*
ln -s cuckood usr/local/bin/memcached
mapfile -t libraries < <(libraries_of "$programs"/*)
cp --parents --dereference -t . "${libraries[@]}"
# Bitnami's charts start the server by these names.
mkdir -p opt/bitnami/scripts/memcached
ln -s /usr/local/bin/docker-entrypoint opt/bitnami/scripts/memcached/run.sh
ln -s /usr/local/bin/docker-entrypoint run.sh
mkdir -m 1777 tmp
# A volume for -e that is mounted on /var/lib/cuckood takes its owner from here.
install -d -o 11211 -g 11211 var/lib/cuckood home/memcache
mkdir etc
printf 'root:x:0:0::/:\nmemcache:x:11211:11211::/home/memcache:\n' >etc/passwd
printf 'root:x:0:\nmemcache:x:11211:\n' >etc/group
mkdir -p usr/share/doc/cuckood
mapfile -t packages < <(packages_of "${libraries[@]}")
"$notices" "${packages[@]}" >usr/share/doc/cuckood/copyright
cp --parents --recursive -t . /usr/share/common-licenses

cd "$shell"
install -D -t bin "$tools/bin/busybox"
for applet in $(busybox --list | grep -vxE 'busybox|pgrep|pkill'); do ln -s busybox "bin/$applet"; done
install -D -t usr/bin "$tools/usr/bin/pgrep"
ln -s pgrep usr/bin/pkill
mapfile -t more < <(libraries_of "$tools/usr/bin/pgrep" | grep -vxFf <(printf '%s\n' "${libraries[@]}"))
cp --parents --dereference -t . "${more[@]}"
mkdir -p usr/share/doc/cuckood
mapfile -t packages < <(packages_of "${more[@]}")
"$notices" --only "${packages[@]}" busybox-static procps >usr/share/doc/cuckood/copyright-shell
