src_cli_libcommand_la_SOURCES += \
  src/cli/why/account.cpp src/cli/why/account.h \
  src/cli/why/evidence.cpp src/cli/why/evidence.h \
  src/cli/why/locate.cpp src/cli/why/locate.h \
  src/cli/why/network.cpp \
  src/cli/why/options.h \
  src/cli/why/ranks.cpp \
  src/cli/why/reports.cpp src/cli/why/reports.h \
  src/cli/why/traces.cpp src/cli/why/traces.h \
  src/cli/why/unweave.cpp src/cli/why/unweave.h \
  src/cli/why/wait_graph.cpp src/cli/why/wait_graph.h \
  src/cli/why/why.cpp src/cli/why/why.h
