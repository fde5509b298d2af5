noinst_LTLIBRARIES += src/host/libhost.la
src_host_libhost_la_SOURCES = \
  src/host/machine.cpp src/host/machine.h \
  src/host/network.cpp src/host/network.h \
  src/host/nic_choice.cpp src/host/nic_choice.h

# Only for the command: in a job, NCCL has read these files already.
noinst_LTLIBRARIES += src/host/libconf.la
src_host_libconf_la_SOURCES = src/host/nccl_conf.cpp src/host/nccl_conf.h
