# BRAID_FIND_FOLDER(VARIABLE, FILE, ROOTS, FOLDERS): the first ROOT/FOLDER that holds FILE, or nothing.
AC_DEFUN([BRAID_FIND_FOLDER], [
  $1=
  for braid_root in $3; do
    for braid_folder in $4; do
      AS_IF([test -z "$$1" && test -e "$braid_root/$braid_folder/$2"], [$1=$braid_root/$braid_folder])
    done
  done
])

# BRAID_NCCL: looks for the CUDA runtime and NCCL, which only the programs of bench/ and tests/gpu/ need.
# Sets have_nccl for the summary, the conditional HAVE_NCCL, NCCL_CPPFLAGS, NCCL_LIBS and NCCL_RPATH.
AC_DEFUN([BRAID_NCCL], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA toolkit, for the GPU tests and benchmark])], [], [with_cuda=check])
  AC_ARG_WITH([nccl],
    [AS_HELP_STRING([--with-nccl=DIR], [NCCL 2.24 or later, for the GPU tests and benchmark])], [], [with_nccl=check])

  AC_MSG_CHECKING([for CUDA and NCCL])
  AS_CASE([$with_cuda],
    [yes|check], [braid_cuda_roots="$CUDA_HOME /usr/local/cuda /opt/cuda /usr"],
    [braid_cuda_roots=$with_cuda])
  # Many machines have NCCL only as the Python package that PyTorch installs.
  AS_CASE([$with_nccl],
    [yes|check], [braid_nccl_roots="$NCCL_HOME $braid_cuda_roots /usr/local /usr
                    `python3 -c 'import nvidia.nccl as n; print(*n.__path__)' 2>/dev/null`"],
    [braid_nccl_roots=$with_nccl])
  braid_lib_folders="lib64 lib lib/$host_cpu-linux-gnu"
  BRAID_FIND_FOLDER([braid_cuda_include], [cuda_runtime_api.h], [$braid_cuda_roots], [include])
  BRAID_FIND_FOLDER([braid_cuda_lib], [libcudart.so], [$braid_cuda_roots], [$braid_lib_folders])
  BRAID_FIND_FOLDER([braid_nccl_include], [nccl.h], [$braid_nccl_roots], [include])
  BRAID_FIND_FOLDER([braid_nccl_lib], [libnccl.so.2], [$braid_nccl_roots], [$braid_lib_folders])

  AS_IF([test "$with_cuda" = no || test "$with_nccl" = no], [have_nccl="no (turned off)"],
    [test "$enable_sanitizer" != no], [have_nccl="no (not built with a sanitizer)"],
    [test -z "$braid_cuda_include" || test -z "$braid_cuda_lib"], [have_nccl="no (CUDA was not found)"],
    [test -z "$braid_nccl_include" || test -z "$braid_nccl_lib"], [have_nccl="no (NCCL was not found)"],
    [# Naming /usr/include would break the #include_next lines of the C++ library.
     for braid_folder in "$braid_nccl_include" "$braid_cuda_include"; do
       test "$braid_folder" = /usr/include || NCCL_CPPFLAGS="$NCCL_CPPFLAGS -isystem $braid_folder"
     done
     # The Python package has no libnccl.so.
     NCCL_LIBS="-L$braid_nccl_lib -l:libnccl.so.2 -L$braid_cuda_lib -lcudart"
     NCCL_RPATH="-R $braid_nccl_lib -R $braid_cuda_lib"
     braid_saved_cppflags=$CPPFLAGS braid_saved_libs=$LIBS
     CPPFLAGS="$CPPFLAGS $NCCL_CPPFLAGS" LIBS="$NCCL_LIBS $LIBS"
     AC_LINK_IFELSE(
       [AC_LANG_PROGRAM([[#include <nccl.h>]], [[return ncclFloat8e4m3 + ncclGroupEnd() + cudaSetDevice(0);]])],
       [have_nccl=yes], [have_nccl="no (NCCL is older than 2.24 or does not link; see config.log)"])
     CPPFLAGS=$braid_saved_cppflags LIBS=$braid_saved_libs])
  AC_MSG_RESULT([$have_nccl])

  AS_IF([test "$have_nccl" != yes], [
    AS_CASE([$with_cuda:$with_nccl], [no:*|*:no|check:check], [],
      [AC_MSG_ERROR([the GPU tests and benchmark were asked for, but cannot be built ${have_nccl@%:@no }])])])
  AM_CONDITIONAL([HAVE_NCCL], [test "$have_nccl" = yes])
  AC_SUBST([NCCL_CPPFLAGS])
  AC_SUBST([NCCL_LIBS])
  AC_SUBST([NCCL_RPATH])
  BRAID_KERNELS
])

# BRAID_KERNELS: the kernel that tests one-sided transfers. Sets have_kernels for the summary, the conditional
# HAVE_KERNELS, NVCC and NVCC_FLAGS.
AC_DEFUN([BRAID_KERNELS], [
  AC_ARG_VAR([NVCC], [the CUDA compiler, for the GPU tests and benchmark])
  AC_ARG_VAR([CUDA_ARCHS], [their GPU architectures; by default those present, or else "80 90"])
  AS_IF([test "$have_nccl" = yes], [AC_PATH_PROG([NVCC], [nvcc], [], [$braid_cuda_include/../bin:$PATH])])
  AS_IF([test "$have_nccl" != yes], [have_kernels=$have_nccl],
    [test -z "$NVCC"], [have_kernels="no (nvcc was not found)"],
    [test ! -e "$braid_nccl_include/nccl_device/gin.h"], [have_kernels="no (NCCL is older than 2.28.7)"],
    [braid_present=`nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -x '[[0-9.]]*' |
       tr -d . | sort -nu | xargs`
     braid_archs=${CUDA_ARCHS:-${braid_present:-80 90}}
     for braid_arch in $braid_archs; do
       case $braid_arch in
         [[0-9]]*[[0-9af]]) ;;
         *) AC_MSG_ERROR([CUDA_ARCHS has "$braid_arch"; give numbers with blanks between them, as in "80 90"]) ;;
       esac
       NVCC_FLAGS="$NVCC_FLAGS -gencode arch=compute_$braid_arch,code=sm_$braid_arch"
     done
     # Newer GPUs compile the last one's PTX for themselves.
     NVCC_FLAGS="$NVCC_FLAGS -gencode arch=compute_$braid_arch,code=compute_$braid_arch"
     have_kernels="yes (for $braid_archs)"])
  AM_CONDITIONAL([HAVE_KERNELS], [test "${have_kernels%% *}" = yes])
  AC_SUBST([NVCC_FLAGS])
])
