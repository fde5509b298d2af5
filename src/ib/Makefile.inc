if HAVE_VERBS
noinst_LTLIBRARIES += src/ib/libverbs.la
lib_LTLIBRARIES += libbraid-ib.la
endif

# What RC and MRC have in common.
src_ib_libverbs_la_SOURCES = \
  src/ib/adapter.cpp src/ib/adapter.h \
  src/ib/backend.cpp \
  src/ib/buffer.h \
  src/ib/chunk_paths.cpp src/ib/chunk_paths.h \
  src/ib/completions.cpp src/ib/completions.h \
  src/ib/discovery.cpp src/ib/discovery.h \
  src/ib/background_tasks.cpp src/ib/background_tasks.h \
  src/ib/flusher.cpp src/ib/flusher.h \
  src/ib/gid.cpp src/ib/gid.h \
  src/ib/frame_ring.cpp src/ib/frame_ring.h \
  src/ib/queue_pair_path.cpp src/ib/queue_pair_path.h \
  src/ib/transport.cpp src/ib/transport.h \
  src/ib/rc.cpp \
  src/ib/queues.h \
  src/ib/verbs.cpp src/ib/verbs.h
src_ib_libverbs_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
VERBS_BACKEND_LIBS = src/ib/libverbs.la src/host/libgpu.la src/base/libbase.la -ldl

libbraid_ib_la_SOURCES = src/ib/module.cpp
libbraid_ib_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
libbraid_ib_la_LIBADD = $(VERBS_BACKEND_LIBS)
libbraid_ib_la_LDFLAGS = $(BACKEND_LINK)
