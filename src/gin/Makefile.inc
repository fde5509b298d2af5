noinst_LTLIBRARIES += src/gin/libgin.la
src_gin_libgin_la_SOURCES = \
  src/gin/bridge.cpp src/gin/bridge.h \
  src/gin/command.h \
  src/gin/copier.h \
  src/gin/group.cpp src/gin/group.h \
  src/gin/hub.cpp src/gin/hub.h \
  src/gin/inbox.cpp src/gin/inbox.h \
  src/gin/link.h \
  src/gin/meeting.cpp src/gin/meeting.h \
  src/gin/operation.h \
  src/gin/outbox.cpp src/gin/outbox.h \
  src/gin/poster.cpp src/gin/poster.h \
  src/gin/signals.cpp src/gin/signals.h \
  src/gin/window.cpp src/gin/window.h
