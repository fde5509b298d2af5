if HAVE_OFI
lib_LTLIBRARIES += libbraid-tcp.la
endif
libbraid_tcp_la_SOURCES = \
  src/tcp/backend.cpp \
  src/tcp/discovery.cpp src/tcp/discovery.h \
  src/tcp/domain.cpp src/tcp/domain.h \
  src/tcp/doorway.cpp src/tcp/doorway.h \
  src/tcp/endpoint.cpp src/tcp/endpoint.h \
  src/ofi/handles.h \
  src/tcp/lane.cpp src/tcp/lane.h \
  src/tcp/operation.h \
  src/tcp/path.cpp src/tcp/path.h \
  src/tcp/port.cpp src/tcp/port.h \
  src/tcp/socket_counts.cpp src/tcp/socket_counts.h \
  src/tcp/tcp_info.h \
  src/tcp/worker.cpp src/tcp/worker.h
libbraid_tcp_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
libbraid_tcp_la_LIBADD = src/base/libbase.la $(FABRIC_LIBS)
libbraid_tcp_la_LDFLAGS = $(BACKEND_LINK)
