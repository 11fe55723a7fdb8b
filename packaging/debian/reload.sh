#!/bin/sh
# reload MAIN_PID COMMAND... is the ExecReload of cuckood.service. That is the one way to have
# systemd start a process inside a running service, with its user, its sandbox and today's settings.
set -e
request=/run/cuckood-replace
if [ ! -e $request ]; then
  kill -HUP "$1"
  exit
fi

shift
# The successor inherits this lock, by which cuckood-replace sees whether it is still alive.
exec 9<$request
flock --shared 9
# The file is removed as soon as this script ends.
address=$(cat $request)
"$@" --take-over "$address" &
