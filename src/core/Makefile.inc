EXTRA_DIST += src/core/module.map
noinst_LTLIBRARIES += src/core/libcore.la
src_core_libcore_la_SOURCES = \
  src/core/backend.h \
  src/core/connection.cpp src/core/connection.h \
  src/core/control.h \
  src/core/courier.cpp src/core/courier.h \
  src/core/flush.cpp src/core/flush.h \
  src/core/handle.cpp src/core/handle.h \
  src/core/inbound.cpp src/core/inbound.h \
  src/core/ledger.h \
  src/core/limits.h \
  src/core/meter.cpp src/core/meter.h \
  src/core/module.h \
  src/core/note_stream.cpp src/core/note_stream.h \
  src/core/notes.h \
  src/core/outbound.cpp src/core/outbound.h \
  src/core/pairing.cpp src/core/pairing.h \
  src/core/peer.cpp src/core/peer.h \
  src/core/protocols.h \
  src/core/rail.cpp src/core/rail.h \
  src/core/rails.cpp src/core/rails.h \
  src/core/receiver.cpp src/core/receiver.h \
  src/core/registrations.h \
  src/core/scheduler.cpp src/core/scheduler.h \
  src/core/sender.cpp src/core/sender.h \
  src/core/shares.h \
  src/core/stash.cpp src/core/stash.h \
  src/core/station.cpp src/core/station.h \
  src/core/tuning.h \
  src/core/watch.cpp src/core/watch.h
