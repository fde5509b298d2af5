# What the tests on libfabric's real cxi provider share. CXI_DEVICE_LIBFABRIC may name the prefix of a libfabric.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!FI_@}" "${!OFI_NCCL_@}" NCCL_PROTO NCCL_SOCKET_IFNAME
with_device=$TEST_SRCDIR/tests/standin/cxi/with-device

skip() {
  echo "SKIP: $*"
  exit 77
}

[[ -e $TEST_BUILDDIR/tests/standin/cxi/.libs/libcxi.so.1 ]] ||
  skip "the emulated Slingshot NIC needs HPE's headers; give configure --with-cassini-headers"
[[ -z $TEST_SANITIZER ]] || skip "the emulated Slingshot NIC must be loaded first, and so must a sanitizer"
"$with_device" "$braid" info >"$work/out" 2>&1 || true
! grep -q 'offers no cxi NIC' "$work/out" ||
  skip "this libfabric has no cxi provider; set CXI_DEVICE_LIBFABRIC to the prefix of one that has"
