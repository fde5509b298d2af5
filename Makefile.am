ACLOCAL_AMFLAGS = -I m4

# {fmt} is compiled in, because the library that NCCL opens may need only the C and C++ runtimes.
AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src $(FMT_CFLAGS) -DFMT_HEADER_ONLY
AM_CXXFLAGS = $(BRAID_CXXFLAGS) $(SANITIZER_FLAGS)
MODULE_LINK = -module -avoid-version -shared
BACKEND_LINK = $(MODULE_LINK) -Wl,--version-script=$(srcdir)/src/core/module.map

pkginclude_HEADERS = include/braid/nccl_gin.h include/braid/nccl_net.h include/braid/nccl_tuner.h include/braid/profiler.h
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md CONTRIBUTING.md LICENSE README.md VERSION doc packaging scripts
bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
check_PROGRAMS =
CLEANFILES =
TESTS =

EXTRA_DIST += tests/precompiled.h
if PRECOMPILED
# With -fPIC throughout, one precompiled header serves both libraries and programs.
AM_CXXFLAGS += -fPIC -fpch-preprocess -include tests/precompiled.h
BUILT_SOURCES = tests/precompiled.h.gch
CLEANFILES += $(BUILT_SOURCES)
tests/precompiled.h.gch: tests/precompiled.h
	$(AM_V_GEN)$(MKDIR_P) tests && $(CXX) $(DEFS) $(AM_CPPFLAGS) $(CPPFLAGS) $(BRAID_CXXFLAGS) $(SANITIZER_FLAGS) -fPIC \
	  $(CXXFLAGS) -x c++-header -c $(srcdir)/tests/precompiled.h -o $@
endif

include src/base/Makefile.inc
include src/stats/Makefile.inc
include src/core/Makefile.inc
include src/gin/Makefile.inc
include src/control/Makefile.inc
include src/host/Makefile.inc
include src/tcp/Makefile.inc
include src/ofi/Makefile.inc
include src/ib/Makefile.inc
include src/mrc/Makefile.inc
include src/tuner/Makefile.inc
include src/abi/Makefile.inc
include src/cli/Makefile.inc
include src/cli/doctor/Makefile.inc
include src/cli/qualify/Makefile.inc
include src/cli/survey/Makefile.inc
include src/cli/team/Makefile.inc
include src/cli/stats/Makefile.inc
include src/cli/trace/Makefile.inc
include src/cli/why/Makefile.inc
include share/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc

# The version reaches the compiler as a flag, which make does not track, and parts of two versions refuse each other.
all_objects = $(foreach list,$(filter %_OBJECTS,$(.VARIABLES)),$($(list)))
$(all_objects) $(BUILT_SOURCES): $(srcdir)/VERSION

# The packages state their version themselves, so that they also build from a clone.
dist-hook:
	@head -n 1 '$(distdir)/packaging/debian/changelog' | grep -qF '($(VERSION)-' && \
	  grep -qx 'Version: *$(VERSION)' '$(distdir)/packaging/braid.spec' || \
	  { echo 'Put version $(VERSION) in packaging/debian/changelog and packaging/braid.spec.' >&2; exit 1; }

# For scripts/tidy: flags under which any file parses, one a line. Without the bodies of {fmt}, which the analyser would
# walk again in every file.
.PHONY: list-tidy-flags
list-tidy-flags:
	@printf '%s\n' $(DEFS) $(src_cli_libcommand_la_CPPFLAGS) -I$(srcdir)/tests -I$(srcdir)/bench $(CHECK_CFLAGS) $(FABRIC_CFLAGS) \
	  $(VERBS_CFLAGS) $(MPI_CFLAGS:-I%=-isystem%) $(NCCL_CPPFLAGS) $(CPPFLAGS) $(BRAID_CXXFLAGS) \
	  -DTABLE_VERSION=12 -UFMT_HEADER_ONLY
