noinst_LTLIBRARIES += src/control/libcontrol.la
src_control_libcontrol_la_SOURCES = \
  src/control/control_thread.cpp src/control/control_thread.h \
  src/control/codec.cpp src/control/codec.h \
  src/control/links.cpp src/control/links.h \
  src/control/own_socket.cpp src/control/own_socket.h \
  src/control/socket.cpp src/control/socket.h
src_control_libcontrol_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
