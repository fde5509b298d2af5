noinst_LTLIBRARIES += src/host/libhost.la
src_host_libhost_la_SOURCES = \
  src/host/machine.cpp src/host/machine.h \
  src/host/network.cpp src/host/network.h \
  src/host/nic_choice.cpp src/host/nic_choice.h

# Only for the command: in a job, NCCL has read these files already.
noinst_LTLIBRARIES += src/host/libconf.la
src_host_libconf_la_SOURCES = src/host/nccl_conf.cpp src/host/nccl_conf.h

noinst_LTLIBRARIES += src/host/libgpu.la
src_host_libgpu_la_SOURCES = \
  src/host/gpu.cpp src/host/gpu.h \
  src/host/gpu_api.h src/host/gpu_api_check.h \
  src/host/gpu_copier.h src/host/gpu_cuda.cpp src/host/gpu_hip.cpp src/host/gpu_runtime.h
src_host_libgpu_la_LIBADD = -ldl

# Only for back ends, because the library that NCCL opens must not need hwloc. Link libbase.la after it.
if HAVE_HWLOC
noinst_LTLIBRARIES += src/host/libnode.la
endif
src_host_libnode_la_SOURCES = src/host/topology.cpp src/host/topology.h
src_host_libnode_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
src_host_libnode_la_LIBADD = src/host/libgpu.la $(HWLOC_LIBS)
