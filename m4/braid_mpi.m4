# BRAID_MPI: looks for the MPI library that `braid survey` loads through a module.
# Sets have_mpi for the summary, the conditional HAVE_MPI, MPI_CFLAGS and MPI_LIBS. The user may give the last two.
AC_DEFUN([BRAID_MPI], [
  AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--without-mpi], [leave out the module that braid survey needs under mpirun])], [], [with_mpi=check])
  AS_CASE([$with_mpi],
    [no], [have_mpi="no (--without-mpi)"],
    [yes|check], [
      # Debian's name for its default MPI comes first. If there is none of these, the compiler may be MPI's wrapper.
      for braid_mpi_package in mpi-c ompi-c mpich; do
        PKG_CHECK_EXISTS([$braid_mpi_package], [break])
      done
      PKG_CHECK_MODULES([MPI], [$braid_mpi_package], [:], [:])
      AC_MSG_CHECKING([whether an MPI program links])
      braid_saved_cppflags=$CPPFLAGS
      braid_saved_libs=$LIBS
      CPPFLAGS="$CPPFLAGS $MPI_CFLAGS -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
      LIBS="$MPI_LIBS $LIBS"
      AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Init(0, 0);]])],
        [have_mpi=yes], [have_mpi="no (MPI was not found; set MPI_CFLAGS and MPI_LIBS)"])
      CPPFLAGS=$braid_saved_cppflags
      LIBS=$braid_saved_libs
      AC_MSG_RESULT([$have_mpi])
      AS_CASE([$with_mpi:$have_mpi],
        [yes:no*], [AC_MSG_ERROR([MPI was not found; set PKG_CONFIG_PATH, or MPI_CFLAGS and MPI_LIBS])])],
    [AC_MSG_ERROR([--with-mpi takes no folder; set PKG_CONFIG_PATH=$with_mpi/lib/pkgconfig])])
  AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
])
