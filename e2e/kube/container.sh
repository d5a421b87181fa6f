#!/bin/sh
# container.sh ROOT ro|rw UID CAPABILITIES [SOURCE TARGET ro|rw]... -- [NAME=VALUE]... COMMAND...
# Runs a command as a container runtime would. It needs a mount namespace of its own.
set -eu
root=$1 access=$2 uid=$3 capabilities=$4
shift 4

mount --bind "$root" "$root"
while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$(dirname "$root$2")" && touch "$root$2"; fi
  mount --bind -o "$3" "$1" "$root$2"
  shift 3
done
shift
mkdir -p "$root/proc"
mount -t proc proc "$root/proc"
mount -o "remount,bind,$access" "$root"

count=$#
entered=
for word; do
  case $entered$word in
    [A-Za-z_]*=*) ;;
    /*)
      entered=:
      # Entering the root and changing user take three capabilities that a runtime would not leave.
      set -- "$@" "$(command -v setpriv)" --no-new-privs "--bounding-set=-all,+sys_chroot,+setuid,+setgid$capabilities" \
        "$(command -v chroot)" "--userspec=$uid:$uid" "$root"
      ;;
  esac
  set -- "$@" "$word"
done
shift "$count"
exec env -i "$@"
