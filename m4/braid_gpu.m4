# BRAID_CHECK_GPU_API(VARIABLE, NAME, HEADER, ROOTS): holds src/host/gpu_api.h against the first such header.
AC_DEFUN([BRAID_CHECK_GPU_API], [
  AC_MSG_CHECKING([braid's $2 declarations])
  BRAID_FIND_FOLDER([braid_gpu_include], [$3], [$4], [include])
  AS_IF([test -z "$braid_gpu_include"], [$1="not checked ($3 was not found)"], [
    braid_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -std=c++20 -I$srcdir/src -DCHECK_$2"
    test "$braid_gpu_include" = /usr/include || CPPFLAGS="$CPPFLAGS -isystem $braid_gpu_include"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "host/gpu_api_check.h"]])],
      [$1="match $braid_gpu_include/$3"], [$1="DIFFER from $braid_gpu_include/$3 (config.log says where)"])
    CPPFLAGS=$braid_saved_cppflags])
  AC_MSG_RESULT([$$1])
  AS_CASE([$enable_werror:$$1],
    [yes:DIFFER*], [AC_MSG_ERROR([braid's $2 declarations $$1; correct src/host/gpu_api.h, or drop --enable-werror])])
])

# BRAID_GPU: sets cuda_checked and hip_checked for the summary. The build needs neither vendor's headers.
AC_DEFUN([BRAID_GPU], [
  AC_REQUIRE([BRAID_NCCL])
  AS_IF([test "$with_cuda" = no], [cuda_checked="not checked (--without-cuda)"],
    [BRAID_CHECK_GPU_API([cuda_checked], [CUDA], [cuda.h], [$braid_cuda_roots])])
  BRAID_CHECK_GPU_API([hip_checked], [HIP], [hip/hip_runtime_api.h], [$ROCM_PATH /opt/rocm /usr])
])
