if HAVE_CHECK
check_LTLIBRARIES += tests/unit/libsim.la
tests_unit_libsim_la_SOURCES = \
  tests/standin/fabric/cuts.h \
  tests/standin/fabric/dice.h \
  tests/standin/fabric/fabric.cpp tests/standin/fabric/fabric.h \
  tests/standin/fabric/loans.h \
  tests/standin/fabric/transport.cpp \
  tests/standin/fabric/switchboard.cpp tests/standin/fabric/switchboard.h \
  tests/standin/fabric/violation.h \
  tests/standin/gpu/late_copier.h \
  tests/unit/sim/load.h \
  tests/unit/sim/mischief.cpp tests/unit/sim/mischief.h \
  tests/unit/sim/pair.h \
  tests/unit/sim/plan.cpp tests/unit/sim/plan.h \
  tests/unit/sim/scenario.cpp tests/unit/sim/scenario.h \
  tests/unit/sim/seeds.h \
  tests/unit/sim/stream.cpp tests/unit/sim/stream.h \
  tests/unit/sim/team.cpp tests/unit/sim/team.h \
  tests/unit/sim/world.cpp tests/unit/sim/world.h
tests_unit_libsim_la_CPPFLAGS = $(TEST_CPPFLAGS)

CORE_TEST_LIBS = src/gin/libgin.la src/core/libcore.la src/base/libbase.la tests/libsuite.la
CORE_TESTS = \
  tests/unit/allocation.test \
  tests/unit/codec.test \
  tests/unit/one_sided.test \
  tests/unit/parts.test \
  tests/unit/protocol.test \
  tests/unit/simulator.test
check_PROGRAMS += $(CORE_TESTS)
TESTS += $(CORE_TESTS)

tests_unit_allocation_test_SOURCES = tests/unit/allocation.cpp
tests_unit_allocation_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_allocation_test_LDADD = tests/unit/libsim.la $(CORE_TEST_LIBS)

tests_unit_codec_test_SOURCES = tests/unit/codec.cpp
tests_unit_codec_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_codec_test_LDADD = src/control/libcontrol.la $(CORE_TEST_LIBS)

tests_unit_one_sided_test_SOURCES = tests/unit/one_sided.cpp tests/unit/one_sided_seeds.cpp
tests_unit_one_sided_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_one_sided_test_LDADD = tests/unit/libsim.la $(CORE_TEST_LIBS)

tests_unit_parts_test_SOURCES = \
  tests/unit/containers.cpp tests/unit/note_stream.cpp tests/unit/parts.cpp tests/unit/scheduler.cpp
tests_unit_parts_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_parts_test_LDADD = $(CORE_TEST_LIBS)

tests_unit_protocol_test_SOURCES = \
  tests/unit/connecting.cpp tests/unit/deadlines.cpp tests/unit/failover.cpp tests/unit/messaging.cpp \
  tests/unit/networks.cpp tests/unit/recovery.cpp tests/unit/scale.cpp
tests_unit_protocol_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_protocol_test_LDADD = tests/unit/libsim.la $(CORE_TEST_LIBS)

tests_unit_simulator_test_SOURCES = tests/unit/simulator.cpp
tests_unit_simulator_test_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_simulator_test_LDADD = tests/unit/libsim.la $(CORE_TEST_LIBS)
endif
