AC_PREREQ([2.69])
AC_INIT([braid], m4_esyscmd_s([cat VERSION]))
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_SUBST([CONFIGURE_DEPENDENCIES], ['$(top_srcdir)/VERSION'])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CXX
AC_PROG_LN_S
AM_PROG_AR
LT_INIT([disable-static pic-only])
AC_LANG([C++])
BRAID_COMPILER_FLAGS

PKG_CHECK_MODULES([FMT], [fmt >= 9])
PKG_CHECK_MODULES([CLI11], [CLI11 >= 2])
PKG_CHECK_MODULES([JSON], [nlohmann_json >= 3.11])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check="no (Check was not found)"])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_WITH([libfabric],
  [AS_HELP_STRING([--without-libfabric], [leave out the back ends on libfabric])], [], [with_libfabric=check])
# Cray's systems have 1.15.2.
AS_CASE([$with_libfabric],
  [no], [have_fabric="no (--without-libfabric)"],
  [yes], [PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.15], [have_fabric=yes])],
  [check], [PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.15], [have_fabric=yes],
                              [have_fabric="no (libfabric 1.15 or later was not found)"])],
  [AC_MSG_ERROR([--with-libfabric takes no folder; set PKG_CONFIG_PATH=$with_libfabric/lib/pkgconfig])])
# Its headers raise warnings unless they count as the system's.
FABRIC_CFLAGS=$(echo " $FABRIC_CFLAGS " | sed 's| -I/usr/include | |g; s| -I| -isystem|g; s|^ *||; s| *$||')

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2], [have_hwloc=yes], [have_hwloc="no (hwloc 2 or later was not found)"])
AM_CONDITIONAL([HAVE_HWLOC], [test "$have_hwloc" = yes])
AS_IF([test "$have_fabric" = yes], [have_slingshot_efa=$have_hwloc], [have_slingshot_efa=$have_fabric])
AM_CONDITIONAL([HAVE_OFI], [test "$have_slingshot_efa" = yes])
# The stand-in providers use the interface of 1.17.
have_standins=$have_slingshot_efa
AS_IF([test "$have_standins" = yes], [PKG_CHECK_EXISTS([libfabric >= 1.17], [], [have_standins=no])])
AM_CONDITIONAL([HAVE_OFI_STANDINS], [test "$have_standins" = yes])

AC_PATH_PROG([LOWDOWN], [lowdown])
AS_IF([test -n "$LOWDOWN"], [have_man=yes], [have_man="no (lowdown was not found)"])
AM_CONDITIONAL([HAVE_LOWDOWN], [test "$have_man" = yes])

BRAID_VERBS
BRAID_NCCL
BRAID_GPU
BRAID_MPI
BRAID_CASSINI

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

braid $PACKAGE_VERSION will be built as follows:
  prefix               $prefix
  net plugin           ABI v6 to v12, for NCCL and RCCL
  one-sided tables     GIN v11 to v13, RMA v13 to v16
  tuner plugin         ABI v2 to v6, for NCCL and RCCL
  TCP back end         yes
  Slingshot, EFA       $have_slingshot_efa
  verbs, MRC back ends $have_verbs
  MRC declarations     $mrc_checked
  CUDA declarations    $cuda_checked
  HIP declarations     $hip_checked
  braid command        yes
  survey under mpirun  $have_mpi
  man pages            $have_man
  tests                $have_check
  emulated Cassini     $have_cassini
  GPU tests, benchmark $have_nccl
  their kernels        $have_kernels
  sanitizer            $enable_sanitizer
  warnings as errors   $enable_werror
SUMMARY
