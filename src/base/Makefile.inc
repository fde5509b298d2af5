noinst_LTLIBRARIES += src/base/libbase.la
src_base_libbase_la_SOURCES = \
  src/base/aliases.cpp src/base/aliases.h \
  src/base/bytes.h \
  src/base/changed.h \
  src/base/clock.h \
  src/base/descriptor.h \
  src/base/descriptor_limit.h \
  src/base/digest.h \
  src/base/environment.cpp src/base/environment.h \
  src/base/error.h \
  src/base/fixed_name.h \
  src/base/fixed_queue.h \
  src/base/format.cpp src/base/format.h \
  src/base/ip_address.cpp src/base/ip_address.h \
  src/base/lasting.h \
  src/base/log.cpp src/base/log.h \
  src/base/log_limit.h \
  src/base/nccl_list.cpp src/base/nccl_list.h \
  src/base/number.cpp src/base/number.h \
  src/base/own_socket.cpp src/base/own_socket.h \
  src/base/poller.h \
  src/base/port_range.h \
  src/base/priority_mutex.cpp src/base/priority_mutex.h \
  src/base/progress_lock.h \
  src/base/random.h \
  src/base/settings.cpp src/base/settings.h \
  src/base/settings_table.cpp \
  src/base/shortage.cpp src/base/shortage.h \
  src/base/signal_list.h \
  src/base/socket.cpp src/base/socket.h \
  src/base/table_text.cpp src/base/table_text.h \
  src/base/text.cpp src/base/text.h \
  src/base/thread.h \
  src/base/work_list.h
