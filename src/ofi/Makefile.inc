if HAVE_OFI
lib_LTLIBRARIES += libbraid-ofi.la
endif
libbraid_ofi_la_SOURCES = \
  src/ofi/backend.cpp \
  src/ofi/chunk_path.cpp src/ofi/chunk_path.h \
  src/ofi/cxi/matcher.h \
  src/ofi/cxi/provider.cpp src/ofi/cxi/provider.h \
  src/ofi/cxi/settings.cpp src/ofi/cxi/settings.h \
  src/ofi/cxi/teardown.cpp src/ofi/cxi/teardown.h \
  src/ofi/discovery.cpp src/ofi/discovery.h \
  src/ofi/domain.cpp src/ofi/domain.h \
  src/ofi/drain.cpp src/ofi/drain.h \
  src/ofi/efa/closer.cpp src/ofi/efa/closer.h \
  src/ofi/efa/provider.cpp src/ofi/efa/provider.h \
  src/ofi/efa/releases.h \
  src/ofi/efa/settings.cpp src/ofi/efa/settings.h \
  src/ofi/efa/teardown.cpp src/ofi/efa/teardown.h \
  src/ofi/efa/topology.cpp src/ofi/efa/topology.h \
  src/ofi/endpoint.cpp src/ofi/endpoint.h \
  src/ofi/exports.cpp src/ofi/exports.h \
  src/ofi/flusher.h \
  src/ofi/handles.h \
  src/ofi/newer.h \
  src/ofi/nic_endpoints.cpp src/ofi/nic_endpoints.h \
  src/ofi/note_path.cpp src/ofi/note_path.h \
  src/ofi/offer.h \
  src/ofi/other/provider.cpp src/ofi/other/provider.h \
  src/ofi/other/tcp_teardown.cpp src/ofi/other/tcp_teardown.h \
  src/ofi/path.h \
  src/ofi/profile.h \
  src/ofi/provider.cpp src/ofi/provider.h \
  src/ofi/redial.h \
  src/ofi/teardown.cpp src/ofi/teardown.h \
  src/ofi/transport.cpp src/ofi/transport.h \
  src/ofi/trial.cpp src/ofi/trial.h \
  src/ofi/variables.h
libbraid_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
libbraid_ofi_la_LIBADD = src/host/libnode.la src/base/libbase.la $(FABRIC_LIBS)
libbraid_ofi_la_LDFLAGS = $(BACKEND_LINK)
