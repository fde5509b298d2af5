#!/bin/sh
# Usage: bench/own_sysfs.sh COMMAND...
# Runs the command in a private mount namespace whose /sys lists the NICs of the current network namespace. Needs root.
set -eu

if [ $# -eq 0 ]; then
  echo "usage: $0 COMMAND..." >&2
  exit 2
fi
if [ "$1" != --inside ]; then
  exec unshare --mount sh "$0" --inside "$@"
fi
shift

# /sys shows the NICs of the namespace that mounted it. Replacing all of it would hide the cgroups' CPU limits.
fresh=$(mktemp -d)
mount -t sysfs sysfs "$fresh"
for folder in class/net devices/virtual/net; do
  mount --bind "$fresh/$folder" "/sys/$folder"
done
umount "$fresh"
rmdir "$fresh"

exec "$@"
