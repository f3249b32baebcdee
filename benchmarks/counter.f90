! The `counter` workload of workloads.c, from Fortran.
program counter
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  use mpi_f08
  implicit none
  integer(8), pointer, volatile :: cell
  integer(8), asynchronous :: one = 1, item
  integer(8) :: mine = 0, total
  integer :: rank, ranks, missing
  real(8) :: spins_per_s, waited = 0, start, finish
  character(32) :: text
  type(c_ptr) :: memory
  type(MPI_Win) :: window

  call get_environment_variable('SPINS_PER_S', text, status=missing)
  if (missing /= 0) error stop 'set SPINS_PER_S to the output of `workloads calibrate`'
  read (text, *) spins_per_s

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Win_allocate(8_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, MPI_COMM_WORLD, memory, window)
  call c_f_pointer(memory, cell)
  cell = 0
  call MPI_Barrier(MPI_COMM_WORLD)

  finish = MPI_Wtime() + 1.5d0
  do while (MPI_Wtime() < finish)
    start = MPI_Wtime()
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window)
    call MPI_Fetch_and_op(one, item, MPI_INTEGER8, 0, 0_MPI_ADDRESS_KIND, MPI_SUM, window)
    call MPI_Win_unlock(0, window)
    waited = waited + (MPI_Wtime() - start)
    call compute(merge(0.002d0, 0.0003d0, rank == 0))
    mine = mine + 1
  end do

  call MPI_Allreduce(mine, total, 1, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD)
  if (rank == 0) then
    call MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window)
    if (cell /= total) error stop 'wrong data'
    call MPI_Win_unlock(0, window)
  end if
  waited = waited / real(mine, 8)
  call MPI_Bcast(waited, 1, MPI_DOUBLE_PRECISION, ranks - 1, MPI_COMM_WORLD)
  if (rank == 0) print '(a, f0.3, a)', 'counter ', waited * 1d6, ' us'
  call MPI_Win_free(window)
  call MPI_Finalize()

contains

  subroutine compute(seconds)
    real(8), intent(in) :: seconds
    real(8), volatile :: x
    integer(8) :: i

    x = 1
    do i = 1, int(seconds * spins_per_s, 8)
      x = x * 1.0000001d0 + 1d-9
    end do
  end subroutine

end program
