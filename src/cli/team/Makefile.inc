src_cli_libcommand_la_SOURCES += \
  src/cli/team/host_list.cpp src/cli/team/host_list.h \
  src/cli/team/options.h \
  src/cli/team/roster.cpp src/cli/team/roster.h \
  src/cli/team/socket_team.cpp src/cli/team/socket_team.h \
  src/cli/team/sockets.cpp src/cli/team/sockets.h \
  src/cli/team/team.h
