# A Slingshot NIC for libfabric's real provider. `with-device` preloads it. It needs HPE's headers.
CXI_DEVICE = tests/standin/cxi/libcxi.la
if HAVE_CASSINI
check_LTLIBRARIES += $(CXI_DEVICE)
endif
EXTRA_DIST += tests/standin/cxi/versions.map tests/standin/cxi/with-device

tests_standin_cxi_libcxi_la_SOURCES = \
  tests/standin/cxi/cassini.h \
  tests/standin/cxi/devices.cpp \
  tests/standin/cxi/engine.cpp tests/standin/cxi/engine.h \
  tests/standin/cxi/memory.cpp tests/standin/cxi/memory.h \
  tests/standin/cxi/model.cpp tests/standin/cxi/model.h \
  tests/standin/cxi/portal.cpp tests/standin/cxi/portal.h \
  tests/standin/cxi/queues.cpp tests/standin/cxi/queues.h \
  tests/standin/cxi/resources.cpp \
  tests/standin/cxi/sysfs.cpp \
  tests/standin/cxi/unmodelled.cpp \
  tests/standin/cxi/wire.cpp tests/standin/cxi/wire.h
tests_standin_cxi_libcxi_la_CPPFLAGS = $(STANDIN_CPPFLAGS) $(CASSINI_CPPFLAGS)
tests_standin_cxi_libcxi_la_LIBADD = $(STANDIN_BUS)
tests_standin_cxi_libcxi_la_LDFLAGS = $(STANDIN_LINK) -version-number 1 \
  -Wl,--version-script=$(srcdir)/tests/standin/cxi/versions.map
