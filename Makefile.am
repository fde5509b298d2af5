ACLOCAL_AMFLAGS = -I m4

# {fmt} is compiled in, because the library that NCCL opens may need only the C and C++ runtimes.
AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src $(FMT_CFLAGS) -DFMT_HEADER_ONLY
AM_CXXFLAGS = $(BRAID_CXXFLAGS) $(SANITIZER_FLAGS)
MODULE_LINK = -module -avoid-version -shared

pkginclude_HEADERS = include/braid/nccl_net.h
EXTRA_DIST = LICENSE VERSION doc scripts
bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
check_PROGRAMS =
CLEANFILES =
TESTS =

include src/base/Makefile.inc
include src/core/Makefile.inc
include src/control/Makefile.inc
include src/host/Makefile.inc
include src/ofi/Makefile.inc
include src/abi/Makefile.inc
include src/cli/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc
