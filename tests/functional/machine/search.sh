#!/usr/bin/env bash
# Which GPU runtime is found on the library path.
set -euo pipefail
cuda=$TEST_BUILDDIR/tests/standin/gpu/cuda/.libs
hip=$TEST_BUILDDIR/tests/standin/gpu/hip/.libs
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect TEXT VARIABLE=VALUE...
expect() {
  local found
  found=$(env "${@:2}" "$TEST_BUILDDIR/tests/functional/machine/describe-gpu")
  [[ $found == *"$1"* ]] || { echo "FAIL: with ${*:2}, \"$found\" lacks \"$1\"" && exit 1; }
}

export CUDA_VISIBLE_DEVICES= # A real driver then steps aside.
expect "CUDA 13.0, 1 GPU," "LD_LIBRARY_PATH=$cuda" STANDIN_GPU=count=1
expect "HIP 6.2, 8 GPUs" "LD_LIBRARY_PATH=$hip"
expect "CUDA 13.0" "LD_LIBRARY_PATH=$hip:$cuda"

# A library with the driver's name but not its calls.
ln -s "$hip/libamdhip64.so" "$scratch/libcuda.so.1"
expect "libcuda.so.1 is not used: it lacks cu" "LD_LIBRARY_PATH=$scratch"
