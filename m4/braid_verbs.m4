# BRAID_VERBS: looks for the headers that the verbs and MRC back ends need. Their libraries are loaded at run time.
# Sets have_verbs and mrc_checked for the summary, the conditional HAVE_VERBS, and VERBS_CFLAGS.
AC_DEFUN([BRAID_VERBS], [
  AC_ARG_WITH([verbs],
    [AS_HELP_STRING([--without-verbs], [leave out the verbs and MRC back ends])], [], [with_verbs=check])
  AC_ARG_WITH([mrc],
    [AS_HELP_STRING([--with-mrc=DIR], [check braid's MRC declarations against the vendor's mrc.h in DIR])],
    [], [with_mrc=no])

  AS_CASE([$with_verbs],
    [no], [have_verbs="no (--without-verbs)"],
    [yes], [PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.12 libxxhash >= 0.8], [have_verbs=yes])],
    [check], [PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.12 libxxhash >= 0.8], [have_verbs=yes],
                                [have_verbs="no (rdma-core 34 or later, or xxHash, was not found)"])],
    [AC_MSG_ERROR([--with-verbs takes no folder; set PKG_CONFIG_PATH=$with_verbs/lib/pkgconfig])])
  AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])

  mrc_checked="not checked (--with-mrc=DIR does that)"
  AS_IF([test "$with_mrc" != no], [
    AS_IF([test "$have_verbs" != yes], [AC_MSG_ERROR([--with-mrc needs the verbs back end: $have_verbs])])
    AS_IF([test "$with_mrc" = yes], [with_mrc=/usr])
    BRAID_FIND_FOLDER([braid_mrc_include], [mrc.h], [$with_mrc], [. include])
    AS_IF([test -z "$braid_mrc_include"], [AC_MSG_ERROR([there is no mrc.h in $with_mrc or $with_mrc/include])])
    AC_MSG_CHECKING([whether braid's MRC declarations match $braid_mrc_include/mrc.h])
    braid_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -std=c++20 -I$srcdir/src -I$braid_mrc_include $VERBS_CFLAGS"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "mrc/api_check.h"]])],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([that mrc.h differs from version 1.0 of the interface, and config.log says where; use its library through a shim, with BRAID_MRC_SHIM])])
    CPPFLAGS=$braid_saved_cppflags
    mrc_checked="match $braid_mrc_include/mrc.h"])
])
