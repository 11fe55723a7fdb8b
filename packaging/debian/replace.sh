#!/bin/sh
# cuckood-replace has a new server, with the installed program and the present settings, take over
# from the one that systemd runs. Its exit status is 1 if that failed, 3 if the service is not
# running, and 4 if the running server is too old to hand over.
set -e
request=/run/cuckood-replace

show() { systemctl show --property="$1" --value cuckood.service; }
fail() {
  echo "cuckood-replace: $2" >&2
  exit "$1"
}

if [ $# != 0 ]; then
  echo "Usage: cuckood-replace. It applies a new program or new settings, and keeps the cache."
  exit 2
fi
[ "$(id -u)" = 0 ] || fail 1 "this needs root"
exec 7>/run/cuckood-replace.lock
flock 7
systemctl is-active --quiet cuckood.service || fail 3 "cuckood.service is not running"
old=$(show MainPID)
status=$(show StatusText)
case $status in
  "Serving "*) ;;
  *) fail 4 "the running server cannot hand over; use systemctl restart cuckood" ;;
esac

trap 'rm -f $request' EXIT
trap 'exit 1' HUP INT TERM
(umask 022 && printf '%s' "${status#Serving }" >$request)
exec 8<$request
systemctl reload cuckood.service
rm $request

# The successor becomes the main process when it has all the items.
while [ "$(show MainPID)" = "$old" ]; do
  ! flock --nonblock 8 || fail 1 "the new server failed, and the old one goes on; see journalctl -u cuckood"
  sleep 0.1
done
systemctl is-active --quiet cuckood.service || fail 1 "the service has stopped; see journalctl -u cuckood"

# If the address has changed, the old server would go on relaying.
is_old_running() { grep -qs cuckood.service "/proc/$old/cgroup"; }
! is_old_running || kill "$old" 2>/dev/null || true
while is_old_running; do sleep 0.1; done
