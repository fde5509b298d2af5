# shellcheck shell=bash
# What the scripts share. It leaves them in the root of the source tree.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
jobs=$(nproc)
# This, and a relative path to the sources, let ccache serve every clone.
export CCACHE_NOHASHDIR=1
# ccache asks for this with a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

heading() { printf '\n== %s\n' "$*"; }

# The comment under a script's first line is its help.
show_help() { sed -n '2,/^# shellcheck/{/^# shellcheck/!s/^# \?//p}' "$root/scripts/${0##*/}"; }

# install_packages NAME...: those of these Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so nothing is installed. Debian's names for what is needed: $*"
    return
  fi
  local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0
  heading "Installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  # One broken source of packages fails the update, though ours may be fine.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
    die "cannot install packages; as root, run: apt-get install ${missing[*]}"
}

# install_build_packages [NAME...]: what a build needs, and these.
install_build_packages() {
  install_packages g++ make autoconf automake libtool pkg-config libfabric-dev libfmt-dev libcli11-dev \
    nlohmann-json3-dev libibverbs-dev libxxhash-dev libhwloc-dev lowdown "$@"
}

install_test_packages() {
  install_build_packages check environment-modules iproute2 jq libopenmpi-dev man-db nftables openmpi-bin procps python3
}

# quietly LOG COMMAND...: keeps the command's output in LOG, and shows its end if the command fails.
quietly() {
  local log=$1
  shift
  "$@" >"$log" 2>&1 && return
  tail -n 100 "$log"
  echo "\`$*\` failed; all its output is in $log"
  return 1
}

cached() { echo "$(command -v ccache >/dev/null && printf 'ccache ')$1"; }
compiler() { echo "${CXX:-$(cached g++)}"; }

# configure_in FOLDER OPTION...: does so again only if the options have changed.
configure_in() {
  local folder=$1
  shift
  local options=("CXX=$(compiler)" "CXXFLAGS=${CXXFLAGS:--O2 -g1}" "$@")
  mkdir -p "$folder" || return
  [[ -x configure ]] || quietly "$folder/autoreconf.out" autoreconf -i || return
  if [[ -f $folder/Makefile ]]; then
    [[ $(cat "$folder/options" 2>/dev/null) == "${options[*]}" ]] && return
    make -C "$folder" clean >/dev/null 2>&1 || true # make does not notice new flags.
  fi
  quietly "$folder/configure.out" env -C "$folder" "$(realpath --relative-to="$folder" .)/configure" "${options[@]}" &&
    echo "${options[*]}" >"$folder/options"
}

# The build that scripts/test runs first, and from which scripts/tidy takes its flags.
configure_plain() { configure_in build/plain --enable-werror --enable-precompiled; }

make_in() { make --no-print-directory -j "$jobs" -C "$@"; }

cpp_files() { find src include tests bench -name '*.cpp' -o -name '*.cu' -o -name '*.[ch]' | sort; }
