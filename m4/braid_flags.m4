# BRAID_COMPILER_FLAGS: sets BRAID_CXXFLAGS and SANITIZER_FLAGS from the options below.
AC_DEFUN([BRAID_COMPILER_FLAGS], [
  AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])], [], [enable_werror=no])
  AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=address|thread], [build with ASan and UBSan, or with TSan])],
    [], [enable_sanitizer=no])
  AC_ARG_ENABLE([precompiled],
    [AS_HELP_STRING([--enable-precompiled], [build faster with GCC, by precompiling common headers])])
  AC_ARG_WITH([command-from],
    [AS_HELP_STRING([--with-command-from=DIR], [link the subcommands that another build folder has compiled])])
  AC_SUBST([COMMAND_FROM], [$with_command_from])
  AM_CONDITIONAL([BORROWS_COMMAND], [test -n "$with_command_from"])
  AM_CONDITIONAL([PRECOMPILED], [test "$enable_precompiled" = yes])

  BRAID_CXXFLAGS="-std=c++20 -pthread -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
  BRAID_CXXFLAGS="$BRAID_CXXFLAGS -fvisibility=hidden -fvisibility-inlines-hidden"
  # GCC 13, as in Ubuntu 24.04, sees overruns in {fmt} 9 and dangling references where there are none.
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[static_assert(__GNUC__ == 13, "");]])],
    [BRAID_CXXFLAGS="$BRAID_CXXFLAGS -Wno-array-bounds -Wno-stringop-overflow -Wno-dangling-reference"])
  AS_IF([test "$enable_werror" = yes], [BRAID_CXXFLAGS="$BRAID_CXXFLAGS -Werror"])
  AS_CASE([$enable_sanitizer],
    [no], [SANITIZER_FLAGS=],
    [address], [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"],
    [thread], [SANITIZER_FLAGS=-fsanitize=thread],
    [AC_MSG_ERROR([--enable-sanitizer takes address or thread])])

  AC_MSG_CHECKING([whether $CXX compiles C++20])
  braid_saved_flags=$CXXFLAGS
  CXXFLAGS="$CXXFLAGS -std=c++20"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <span>]], [[return std::span<int>().size();]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([braid needs a C++20 compiler; name one with CXX=])])
  CXXFLAGS=$braid_saved_flags

  AC_SUBST([BRAID_CXXFLAGS])
  AC_SUBST([SANITIZER_FLAGS])
])
