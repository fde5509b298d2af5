#!/usr/bin/env bash
# What is installed beside the programs works, in an installation that has been moved.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
prefix=$work/moved
cp -a "$TEST_PREFIX" "$prefix"
version=$(cat "$TEST_SRCDIR/VERSION")

ask() { PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config "$@" braid; }
expect 0 ask --exact-version "$version"
[[ -f $(ask --variable defaultdir)/libnccl-net.so ]] || fail 'defaultdir lacks the plugin'
[[ $(realpath "$(ask --cflags-only-I | sed 's/^-I//; s/ *$//')") == "$(realpath "$prefix/include")" ]] ||
  fail 'the flags do not name the headers'

# shellcheck source=../../../share/completion.bash
source "$prefix/share/bash-completion/completions/braid"
# completes 'WORDS TYPED' 'WORDS OFFERED'
completes() {
  read -ra COMP_WORDS <<<"$prefix/bin/braid $1"
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _braid "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
  [[ ${COMPREPLY[*]} == "$2" ]] || fail "\"$1\" completes to \"${COMPREPLY[*]}\", not \"$2\""
}
completes s 'survey stats'
completes 'tune l' 'lint learn'
completes 'bench --json --ro' --rounds
completes 'tune learn --min' --min-gain
completes 'tune lint show --j' --json
completes 'check --case tab' table
completes 'qualify --exclude gpu_ll' 'gpu_ll gpu_ll128'
completes 'survey --memory g' gpu
completes 'tune sweep -- srun --r' ''

if [[ ! -d $prefix/share/man ]] || ! command -v man >/dev/null; then
  echo 'SKIP: the man pages need lowdown and man'
else
  page() { LC_ALL=C.UTF-8 MANWIDTH=200 man --warnings --no-hyphenation -M "$prefix/share/man" "$1"; }
  for name in braid braid-{doctor,qualify,settings,stats,survey,trace,tune,why}; do
    expect 0 page "$name"
    says out "^ +$name - "
    never_says out '\]\(|^ *\|'
    never_says err warning
    cat "$work/out" >>"$work/pages"
  done
  while read -r name; do
    grep -qwF -- "$name" "$work/pages" || fail "no man page has $name"
  done < <(awk '$NF ~ /^(--|[A-Z])/ && $NF !~ /^--(help|version)$/ { print $NF }' \
    "$TEST_SRCDIR"/tests/functional/promises/{flags,settings}.txt | sort -u)
fi

if [[ ! -f /usr/share/modules/init/bash ]]; then
  echo 'SKIP: the example module needs Environment Modules'
else
  mkdir -p "$work/modules/braid"
  sed "s|/opt/braid|$prefix|" "$prefix/share/doc/braid/examples/modulefile" >"$work/modules/braid/$version"
  # shellcheck disable=SC2016 # The inner shell expands them.
  expect 0 env -u BASH_ENV bash -c 'source /usr/share/modules/init/bash && module use "$1" && module load braid &&
    command -v braid && echo "$NCCL_NET" && echo "${LD_LIBRARY_PATH%%:*}/libnccl-net-$NCCL_NET_PLUGIN.so"' _ \
    "$work/modules"
  [[ $(xargs <"$work/out") == "$prefix/bin/braid braid $prefix/lib/libnccl-net-braid.so" ]] ||
    fail 'the module does not select the plugin'
fi
