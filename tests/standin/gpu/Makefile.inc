# GPU runtimes without GPUs; see standin.h. To select one, put tests/standin/gpu/cuda/.libs or
# tests/standin/gpu/hip/.libs in LD_LIBRARY_PATH. On a host with a real GPU of the other vendor, load it first.
STANDIN_GPUS = tests/standin/gpu/cuda/libcuda.la tests/standin/gpu/hip/libamdhip64.la
check_LTLIBRARIES += $(STANDIN_GPUS)

tests_standin_gpu_cuda_libcuda_la_SOURCES = tests/standin/gpu/cuda.cpp tests/standin/gpu/standin.h \
  tests/standin/gpu/streams.h
tests_standin_gpu_cuda_libcuda_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_gpu_cuda_libcuda_la_LDFLAGS = $(STANDIN_LINK) -module -version-info 1
tests_standin_gpu_cuda_libcuda_la_LIBADD = -ldl

tests_standin_gpu_hip_libamdhip64_la_SOURCES = tests/standin/gpu/hip.cpp
tests_standin_gpu_hip_libamdhip64_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_gpu_hip_libamdhip64_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_gpu_hip_libamdhip64_la_LIBADD = -ldl

# For STANDIN_GPU_MEMORY.
if HAVE_VERBS
check_LTLIBRARIES += tests/standin/gpu/libmemory-verbs.la
endif
tests_standin_gpu_libmemory_verbs_la_SOURCES = tests/standin/gpu/memory.cpp
tests_standin_gpu_libmemory_verbs_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_gpu_libmemory_verbs_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_gpu_libmemory_verbs_la_LIBADD = $(STANDIN_NIC)

if HAVE_OFI_STANDINS
check_LTLIBRARIES += tests/standin/gpu/libmemory-ofi.la
endif
tests_standin_gpu_libmemory_ofi_la_SOURCES = tests/standin/gpu/memory.cpp
tests_standin_gpu_libmemory_ofi_la_CPPFLAGS = $(STANDIN_CPPFLAGS) -DSTANDIN_FOR_OFI
tests_standin_gpu_libmemory_ofi_la_LDFLAGS = $(STANDIN_LINK) -module -avoid-version
tests_standin_gpu_libmemory_ofi_la_LIBADD = $(STANDIN_PROVIDER)

check_LTLIBRARIES += tests/standin/gpu/libnccl-net-staging.la
tests_standin_gpu_libnccl_net_staging_la_SOURCES = tests/standin/gpu/staging.cpp src/host/gpu_memory.cpp
tests_standin_gpu_libnccl_net_staging_la_CPPFLAGS = $(STANDIN_CPPFLAGS)
tests_standin_gpu_libnccl_net_staging_la_LDFLAGS = $(TEST_MODULE_LINK)
tests_standin_gpu_libnccl_net_staging_la_LIBADD = src/host/libgpu.la src/base/libbase.la
