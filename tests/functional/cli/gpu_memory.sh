#!/usr/bin/env bash
# braid check and braid bench with GPU memory: the stand-in runtimes, under the stand-in NICs and a staging plugin.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
standins=$TEST_BUILDDIR/tests/standin
[[ -e $standins/gpu/.libs/libmemory-verbs.so ]] || { echo 'SKIP: braid was built without verbs' && exit 77; }
unset "${!BRAID_@}" "${!FI_@}" "${!NCCL_IB@}" NCCL_PROTO
export NCCL_SOCKET_IFNAME=lo STANDIN_GPU_MEMORY=$standins/gpu/.libs/libmemory-verbs.so
cuda=LD_LIBRARY_PATH=$standins/gpu/cuda/.libs:$TEST_PREFIX/lib
# On a host with a real GPU of NVIDIA's, a HIP that is loaded already comes first.
hip=LD_PRELOAD=$standins/gpu/hip/.libs/libamdhip64.so
check=("$braid" check --abi 12 --timeout 60 --case)
bench=("$braid" bench --sizes '0,8,300K' --rounds 1 --time 0.01 --timeout 60)

# Each defect of a plugin fails the case that is meant to find it.
staging=(--plugin "$standins/gpu/.libs/libnccl-net-staging.so")
on_tcp=(env "$cuda" BRAID_BACKEND=tcp)
expect 0 "${on_tcp[@]}" "${check[@]}" gpu_address,gpu_dmabuf,gpu_flush,gpu_no_flush,gpu_ll128 "${staging[@]}"
says out '^PASS +v12 +gpu_address: GPU 0, by address$'
says out '^PASS +v12 +gpu_flush: GPU 0, by address; [0-9]+ messages, seen by copies, .*lacks cuModuleLoadData'
says out ': 3 passed, 0 failed, 2 skipped$'
while read -r defect name cause; do
  STANDIN_DEFECT=$defect expect 1 "${on_tcp[@]}" STANDIN_GPU=generation=9 "${check[@]}" "$name" "${staging[@]}"
  says out "^FAIL +v12 +$name: $cause"
done <<'DEFECTS'
skips_flush  gpu_address   wrong byte at offset 0
skips_flush  gpu_flush     the GPU still saw the old byte .* iflush was done
sends_zeros  gpu_address   wrong byte at offset 0
hides_flush  gpu_no_flush  the GPU still saw the old byte .* does not set forceFlush
flags_first  gpu_ll        a flag showed before its data at offset 0
flags_first  gpu_ll128     a flag showed before its data at offset 0
holds_lines  gpu_ll        no flag showed
DEFECTS
for defect in skips_flush sends_zeros; do
  STANDIN_DEFECT=$defect expect 1 "${on_tcp[@]}" "${bench[@]}" "${staging[@]}"
  says err 'wrong byte at offset 0 of message 0 of 8 bytes$'
done
STANDIN_DEFECT=skips_flush expect 0 "${on_tcp[@]}" "${bench[@]}" "${staging[@]}" --memory host
says out '^  on lo, in host memory, as --memory is host$'

# Where no GPU is in reach, the report says why, and only a demand for one fails.
expect 0 "${on_tcp[@]}" "${check[@]}" gpu_flush
says out '^SKIP +v12 +gpu_flush: the device does not take GPU memory$'
expect 1 "${on_tcp[@]}" "${check[@]}" gpu_flush --memory GPU
says out 'GPU memory was asked for, but the device does not take'
expect 0 "${on_tcp[@]}" STANDIN_GPU=count=0 "${bench[@]}" "${staging[@]}" --json
json '.plugins[0] | .memory == "host" and .gpu == null and .why_host == "neither CUDA nor HIP finds a GPU"'
expect 0 "${on_tcp[@]}" STANDIN_GPU=taken=1 "${bench[@]}" "${staging[@]}"
says out 'in host memory, as GPU 0 cannot be used'
expect 0 "${on_tcp[@]}" NCCL_NET_GDR_LEVEL=LOC "${bench[@]}" "${staging[@]}"
says out 'in host memory, as NCCL_NET_GDR_LEVEL turns GPUDirect off$'
expect 2 "${on_tcp[@]}" "${bench[@]}" "${staging[@]}" --gpu 8
says err 'there is no GPU 8; give --gpu a number below 8$'

# braid itself. What these NICs write stays stale until they have flushed, or with `drains` until the GPU looks.
export NCCL_IBVERBS_LIB=$standins/verbs/.libs/libverbs.so BRAID_BACKEND=ib STANDIN_SYSFS=$work/sys SYSFS_PATH=$work/sys
both='STANDIN_NICS=a peermem=1 dmabuf=1 delay=20 pci=pci0000:00/0000:00:02.0/0000:02:00.0'
# GPU N has the bus id 0000:aN:00.0. Number 5 shares a switch with the NIC.
mkdir -p "$work/sys/bus/pci/devices"
for place in 0000:00:01.0/0000:a0:00.0 0000:00:02.0/0000:a5:00.0; do
  mkdir -p "$work/sys/devices/pci0000:00/$place"
  ln -s "$work/sys/devices/pci0000:00/$place" "$work/sys/bus/pci/devices/"
done
expect 0 env "$cuda" "$both" "${check[@]}" gpu_address,gpu_dmabuf,gpu_flush
says out '^PASS +v12 +gpu_address: GPU 5, by address$'
says out '^PASS +v12 +gpu_flush: GPU 5, by DMA-BUF'
says out ': 3 passed'
expect 0 env "$cuda" "$both" 'STANDIN_GPU=drains=1 generation=9' NCCL_PROTO=^LL128 "${check[@]}" gpu_no_flush,gpu_ll,gpu_ll128
says out '^SKIP +v12 +gpu_ll128: NCCL_PROTO=\^LL128 rules LL128 out$'
says out ': 2 passed'
expect 1 env "$cuda" "$both" NCCL_GDR_FLUSH_DISABLE=1 "${check[@]}" gpu_flush
says out 'still saw the old byte'
expect 1 env "$cuda" 'STANDIN_NICS=a dmabuf=1 gpu=refused' "${check[@]}" gpu_dmabuf
says out '^FAIL +v12 +gpu_dmabuf: regMrDmaBuf returned'
expect 0 env "$cuda" "$both" NCCL_DMABUF_ENABLE=0 "${bench[@]}" --gpu 2
says out '^  on a, in the memory of GPU 2, registered by address, with flushes$'
expect 0 env "$hip" "$both gpu=relaxed" "${check[@]}" gpu_dmabuf,gpu_flush
says out '^PASS +v12 +gpu_dmabuf: GPU 5, by DMA-BUF$'
says out '^PASS +v12 +gpu_flush: GPU 5, by address'

[[ -e $standins/gpu/.libs/libmemory-ofi.so ]] || { echo 'SKIP: there are no stand-ins for libfabric' && exit 0; }
unset NCCL_IBVERBS_LIB SYSFS_PATH
export FI_PROVIDER_PATH=$standins/ofi/.libs STANDIN_GPU_MEMORY=$standins/gpu/.libs/libmemory-ofi.so
expect 0 env "$hip" BRAID_BACKEND=cxi 'STANDIN_CXI=a delay=20' "${check[@]}" gpu_address,gpu_flush
says out ': 2 passed'
expect 0 env "$cuda" BRAID_BACKEND=efa 'STANDIN_EFA=a delay=20 direct=1' "${bench[@]}" --gpu 3 --json
json '.plugins[0] | .memory == "gpu" and .gpu == 3 and .why_host == null'
