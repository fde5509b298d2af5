if HAVE_OFI
lib_LTLIBRARIES += libbraid-ofi.la
endif
libbraid_ofi_la_SOURCES = \
  src/ofi/fatal_settings.h \
  src/ofi/backend.cpp \
  src/ofi/chunk_path.cpp src/ofi/chunk_path.h \
  src/ofi/cxi/matcher.h \
  src/ofi/discovery.cpp src/ofi/discovery.h \
  src/ofi/domain.cpp src/ofi/domain.h \
  src/ofi/efa/closer.cpp src/ofi/efa/closer.h \
  src/ofi/efa/redial.h \
  src/ofi/efa/releases.h \
  src/ofi/efa/settings.cpp src/ofi/efa/settings.h \
  src/ofi/efa/topology.cpp src/ofi/efa/topology.h \
  src/ofi/endpoint.cpp src/ofi/endpoint.h \
  src/ofi/exports.cpp src/ofi/exports.h \
  src/ofi/flusher.h \
  src/ofi/newer.h \
  src/ofi/note_path.cpp src/ofi/note_path.h \
  src/ofi/offer.h \
  src/ofi/path.h \
  src/ofi/transport.cpp src/ofi/transport.h \
  src/ofi/profile.h \
  src/ofi/nic_endpoints.cpp src/ofi/nic_endpoints.h
libbraid_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
libbraid_ofi_la_LIBADD = src/host/libnode.la src/base/libbase.la $(FABRIC_LIBS)
libbraid_ofi_la_LDFLAGS = $(BACKEND_LINK)
