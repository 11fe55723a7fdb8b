#!/bin/sh
# The first process of a User-Mode Linux kernel that sees this machine's files. It runs the
# container tests under cgroup v2, and its last line has their status.
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
# Flash files must be on a disk, or the cgroup would be charged for them.
mount /dev/ubda /mnt
ip link set lo up
cd "$(dirname "$0")/../.." || exit
# shellcheck disable=SC2154 # The kernel's command line sets it.
PATH=/usr/bin:/bin TMPDIR=/mnt python3 -B -m pytest -v --tb=short --color=no \
  tests/operations/test_ceiling.py -k "$tests"
echo "The tests ended with status $?"
echo o >/proc/sysrq-trigger
sleep 60
