AC_DEFUN([BRAID_MPI], [have_mpi=no])
