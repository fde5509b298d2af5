# BRAID_CASSINI: looks for HPE's headers, which only the emulated Slingshot NIC of tests/standin/cxi needs.
# Sets have_cassini for the summary, the conditional HAVE_CASSINI, and CASSINI_CPPFLAGS.
AC_DEFUN([BRAID_CASSINI], [
  AC_ARG_WITH([cassini-headers],
    [AS_HELP_STRING([--with-cassini-headers=DIR], [for tests on an emulated Slingshot NIC: DIR/include has libcxi/])],
    [], [with_cassini_headers=check])
  AS_CASE([$with_cassini_headers], [yes|no|check], [], [CASSINI_CPPFLAGS="-isystem $with_cassini_headers/include"])
  AC_MSG_CHECKING([for HPE's libcxi/libcxi.h])
  AS_IF([test "$with_cassini_headers" = no], [have_cassini="no (--without-cassini-headers)"], [
    braid_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CASSINI_CPPFLAGS"
    AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <libcxi/libcxi.h>]])],
      [have_cassini=yes], [have_cassini="no (libcxi/libcxi.h was not found)"])
    CPPFLAGS=$braid_saved_cppflags])
  AC_MSG_RESULT([$have_cassini])
  AS_CASE([$with_cassini_headers:$have_cassini], [no:*|check:*|*:yes], [],
    [AC_MSG_ERROR([libcxi/libcxi.h, or a header that it needs, was not found; give --with-cassini-headers its prefix])])
  AC_SUBST([CASSINI_CPPFLAGS])
  AM_CONDITIONAL([HAVE_CASSINI], [test "$have_cassini" = yes])
])
