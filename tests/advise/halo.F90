! A receive whose data is used late, through the Fortran binding that BINDING names.
module halo
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  use iso_c_binding
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  integer, parameter :: n = 512 * 1024
  double precision :: data(n), total = 0
  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import :: c_int
      integer(c_int), value :: microseconds
    end function
  end interface
contains
  subroutine advance(rank)
    integer, intent(in) :: rank
    integer :: error, i

    if (rank == 0) then
      call MPI_Ssend(data, n, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, error) ! @send
    else
      call MPI_Recv(data, n, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! @receive
    end if
    call MPI_Barrier(MPI_COMM_SELF, error) ! @first_barrier
    error = usleep(8000)
    call MPI_Barrier(MPI_COMM_SELF, error) ! @second_barrier
    do i = 1, n
      data(i) = data(i) + 1 ! @use
    end do
  end subroutine
end module

program main
  use halo
  implicit none
  integer :: error, rank, step

  data = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do step = 1, 16
    call advance(rank)
  end do
  call MPI_Finalize(error)
end program
