noinst_LTLIBRARIES += src/host/libhost.la
src_host_libhost_la_SOURCES = \
  src/host/machine.cpp src/host/machine.h \
  src/host/network.cpp src/host/network.h \
  src/host/nic_choice.cpp src/host/nic_choice.h
