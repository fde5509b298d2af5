if HAVE_RDM
lib_LTLIBRARIES += libbraid-rdm.la
endif
libbraid_rdm_la_SOURCES = \
  src/ofi/fatal_settings.h \
  src/rdm/backend.cpp \
  src/rdm/chunk_path.cpp src/rdm/chunk_path.h \
  src/rdm/cxi/matcher.h \
  src/rdm/discovery.cpp src/rdm/discovery.h \
  src/rdm/domain.cpp src/rdm/domain.h \
  src/rdm/efa/closer.cpp src/rdm/efa/closer.h \
  src/rdm/efa/redial.h \
  src/rdm/efa/releases.h \
  src/rdm/efa/settings.cpp src/rdm/efa/settings.h \
  src/rdm/efa/topology.cpp src/rdm/efa/topology.h \
  src/rdm/endpoint.cpp src/rdm/endpoint.h \
  src/rdm/exports.cpp src/rdm/exports.h \
  src/rdm/flusher.h \
  src/rdm/newer.h \
  src/rdm/note_path.cpp src/rdm/note_path.h \
  src/rdm/offer.h \
  src/rdm/path.h \
  src/rdm/port.cpp src/rdm/port.h \
  src/rdm/profile.h \
  src/rdm/site.cpp src/rdm/site.h
libbraid_rdm_la_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
libbraid_rdm_la_LIBADD = src/host/libnode.la src/base/libbase.la $(FABRIC_LIBS)
libbraid_rdm_la_LDFLAGS = $(BACKEND_LINK)
