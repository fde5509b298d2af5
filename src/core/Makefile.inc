EXTRA_DIST += src/core/module.map
noinst_LTLIBRARIES += src/core/libcore.la
src_core_libcore_la_SOURCES = \
  src/core/backend.h \
  src/core/config.h \
  src/core/failover/inbound.cpp src/core/failover/inbound.h \
  src/core/failover/outbound.cpp src/core/failover/outbound.h \
  src/core/failover/pairing.cpp src/core/failover/pairing.h \
  src/core/failover/rail.cpp src/core/failover/rail.h \
  src/core/failover/rails.cpp src/core/failover/rails.h \
  src/core/failover/watchdog.cpp src/core/failover/watchdog.h \
  src/core/identity.h \
  src/core/limits.h \
  src/core/local.cpp src/core/local.h \
  src/core/module.h \
  src/core/protocols.h \
  src/core/registrations.h \
  src/core/remote.h \
  src/core/session/connection.cpp src/core/session/connection.h \
  src/core/session/connection_table.cpp src/core/session/connection_table.h \
  src/core/session/control.h \
  src/core/session/control_channel.cpp src/core/session/control_channel.h \
  src/core/session/counters.cpp src/core/session/counters.h \
  src/core/session/device_context.cpp src/core/session/device_context.h \
  src/core/session/handle.cpp src/core/session/handle.h \
  src/core/session/peer.cpp src/core/session/peer.h \
  src/core/session/timers.h \
  src/core/stream_acceptor.h \
  src/core/transfer/eager.cpp src/core/transfer/eager.h \
  src/core/transfer/flush.cpp src/core/transfer/flush.h \
  src/core/transfer/ledger.h \
  src/core/transfer/note_stream.cpp src/core/transfer/note_stream.h \
  src/core/transfer/notes.h \
  src/core/transfer/receiver.cpp src/core/transfer/receiver.h \
  src/core/transfer/scheduler.cpp src/core/transfer/scheduler.h \
  src/core/transfer/sender.cpp src/core/transfer/sender.h \
  src/core/transfer/shares.h \
  src/core/transfer/tagged_protocol.cpp src/core/transfer/tagged_protocol.h \
  src/core/transfer/unexpected_queue.cpp src/core/transfer/unexpected_queue.h \
  src/core/transfer/width.h \
  src/core/transfer/write_protocol.cpp src/core/transfer/write_protocol.h
