# An EFA device for libfabric's real provider. `with-device` preloads it.
if HAVE_VERBS
check_LTLIBRARIES += tests/standin/efa/libefa-device.la
endif
EXTRA_DIST += tests/standin/efa/with-device

tests_standin_efa_libefa_device_la_SOURCES = \
  tests/standin/efa/completion_queues.cpp \
  tests/standin/efa/control.h \
  tests/standin/efa/devices.cpp \
  tests/standin/efa/domains.cpp \
  tests/standin/efa/efadv.h \
  tests/standin/efa/engine.cpp tests/standin/efa/engine.h \
  tests/standin/efa/hardware.cpp tests/standin/efa/hardware.h \
  tests/standin/efa/memory.cpp tests/standin/efa/memory.h \
  tests/standin/efa/model.cpp tests/standin/efa/model.h \
  tests/standin/efa/objects.h \
  tests/standin/efa/posting.cpp \
  tests/standin/efa/queue_pairs.cpp \
  tests/standin/efa/transfer.cpp tests/standin/efa/transfer.h \
  tests/standin/efa/transit.cpp tests/standin/efa/transit.h
tests_standin_efa_libefa_device_la_CPPFLAGS = $(TEST_CPPFLAGS) $(VERBS_CFLAGS)
tests_standin_efa_libefa_device_la_LIBADD = $(STANDIN_BUS) $(TRACK_CLIENT)
tests_standin_efa_libefa_device_la_LDFLAGS = $(TEST_MODULE_LINK)
