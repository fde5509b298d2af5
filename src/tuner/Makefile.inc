noinst_LTLIBRARIES += src/tuner/librules.la
src_tuner_librules_la_SOURCES = \
  src/tuner/allowed.h \
  src/tuner/builtin.cpp src/tuner/builtin.h \
  src/tuner/columns.cpp src/tuner/columns.h \
  src/tuner/header.cpp src/tuner/header.h \
  src/tuner/lint.cpp src/tuner/lint.h \
  src/tuner/matcher.cpp src/tuner/matcher.h \
  src/tuner/rule.cpp src/tuner/rule.h \
  src/tuner/rule_file.cpp src/tuner/rule_file.h
