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
