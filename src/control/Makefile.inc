noinst_LTLIBRARIES += src/control/libcontrol.la
src_control_libcontrol_la_SOURCES = \
  src/control/acceptor.cpp src/control/acceptor.h \
  src/control/codec.cpp src/control/codec.h \
  src/control/context_links.cpp src/control/context_links.h \
  src/control/control_thread.cpp src/control/control_thread.h \
  src/control/framed_socket.cpp src/control/framed_socket.h \
  src/control/multiplexer.cpp src/control/multiplexer.h
src_control_libcontrol_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
