# The tests link it too.
noinst_LTLIBRARIES += src/tcp/libtcp.la
src_tcp_libtcp_la_SOURCES = \
  src/tcp/chunk_streams.cpp src/tcp/chunk_streams.h \
  src/tcp/fair_share.cpp src/tcp/fair_share.h \
  src/tcp/frame_stream.cpp src/tcp/frame_stream.h \
  src/tcp/headcount.h \
  src/tcp/nic_binding.cpp src/tcp/nic_binding.h \
  src/tcp/reactor.cpp src/tcp/reactor.h \
  src/tcp/regions.cpp src/tcp/regions.h \
  src/tcp/stream.cpp src/tcp/stream.h \
  src/tcp/transport.cpp src/tcp/transport.h \
  src/tcp/workers.cpp src/tcp/workers.h

lib_LTLIBRARIES += libbraid-tcp.la
libbraid_tcp_la_SOURCES = src/tcp/backend.cpp
libbraid_tcp_la_LIBADD = src/tcp/libtcp.la src/base/libbase.la
libbraid_tcp_la_LDFLAGS = $(BACKEND_LINK)
