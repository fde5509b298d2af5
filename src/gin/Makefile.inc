noinst_LTLIBRARIES += src/gin/libgin.la
src_gin_libgin_la_SOURCES = \
  src/gin/bridge.cpp src/gin/bridge.h \
  src/gin/command.h \
  src/gin/copier.h \
  src/gin/group.cpp src/gin/group.h \
  src/gin/proxy.cpp src/gin/proxy.h \
  src/gin/inbox.cpp src/gin/inbox.h \
  src/gin/rank_channel.h \
  src/gin/bootstrap.cpp src/gin/bootstrap.h \
  src/gin/operation.h \
  src/gin/outbox.cpp src/gin/outbox.h \
  src/gin/submit_queue.cpp src/gin/submit_queue.h \
  src/gin/signals.cpp src/gin/signals.h \
  src/gin/window.cpp src/gin/window.h
