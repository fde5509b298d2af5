if HAVE_VERBS
lib_LTLIBRARIES += libbraid-mrc.la
endif
libbraid_mrc_la_SOURCES = \
  src/mrc/api.h src/mrc/api_check.h \
  src/mrc/module.cpp \
  src/mrc/native.cpp src/mrc/native.h
libbraid_mrc_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
libbraid_mrc_la_LIBADD = $(VERBS_BACKEND_LIBS)
libbraid_mrc_la_LDFLAGS = $(BACKEND_LINK)
