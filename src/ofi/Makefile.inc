if HAVE_OFI
lib_LTLIBRARIES += libbraid-ofi.la
endif
libbraid_ofi_la_SOURCES = \
  src/ofi/backend.cpp \
  src/ofi/discovery.cpp src/ofi/discovery.h \
  src/ofi/domain.cpp src/ofi/domain.h \
  src/ofi/doorway.cpp src/ofi/doorway.h \
  src/ofi/endpoint.cpp src/ofi/endpoint.h \
  src/ofi/handles.h \
  src/ofi/lane.cpp src/ofi/lane.h \
  src/ofi/operation.h \
  src/ofi/path.cpp src/ofi/path.h \
  src/ofi/port.cpp src/ofi/port.h \
  src/ofi/socket_counts.cpp src/ofi/socket_counts.h \
  src/ofi/tcp_info.h \
  src/ofi/worker.cpp src/ofi/worker.h
libbraid_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
libbraid_ofi_la_LIBADD = src/base/libbase.la $(FABRIC_LIBS)
libbraid_ofi_la_LDFLAGS = $(BACKEND_LINK)
