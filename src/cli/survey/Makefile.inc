# Plans the rounds, judges them and reports. The tests link it too.
COMMAND_LIBS += src/cli/libsurvey.la
src_cli_libsurvey_la_SOURCES = \
  src/cli/markup.cpp src/cli/markup.h \
  src/cli/survey/course.cpp src/cli/survey/course.h \
  src/cli/survey/evidence.cpp src/cli/survey/evidence.h \
  src/cli/survey/json.cpp \
  src/cli/survey/maps.cpp src/cli/survey/maps.h \
  src/cli/survey/page.cpp \
  src/cli/survey/plan.h \
  src/cli/survey/rails.cpp src/cli/survey/rails.h \
  src/cli/survey/report.h \
  src/cli/survey/rounds.cpp src/cli/survey/rounds.h \
  src/cli/survey/survey.h \
  src/cli/survey/text.cpp \
  src/cli/survey/verdict.cpp src/cli/survey/verdict.h
src_cli_libsurvey_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)

src_cli_libcommand_la_SOURCES += \
  src/cli/survey/command.cpp src/cli/survey/command.h \
  src/cli/survey/agent.cpp src/cli/survey/agent.h \
  src/cli/survey/inventory.cpp src/cli/survey/inventory.h \
  src/cli/survey/leader.cpp src/cli/survey/leader.h \
  src/cli/survey/mpi_team.cpp src/cli/survey/mpi_team.h \
  src/cli/survey/options.h \
  src/cli/survey/orders.h \
  src/cli/survey/probe.cpp src/cli/survey/probe.h

if HAVE_MPI
lib_LTLIBRARIES += libbraid-mpi.la
endif
libbraid_mpi_la_SOURCES = src/cli/survey/mpi_module.cpp src/cli/survey/mpi_module.h
libbraid_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
libbraid_mpi_la_LIBADD = $(MPI_LIBS)
libbraid_mpi_la_LDFLAGS = $(MODULE_LINK)
