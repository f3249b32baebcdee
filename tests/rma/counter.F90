! A counter on rank 0 from Fortran, and the attributes of its window. F08 selects mpi_f08.
program counter
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  use, intrinsic :: iso_c_binding
  implicit none
#ifdef F08
  type(MPI_Win) :: win
  type(MPI_Datatype) :: real_type
#else
  integer :: win, real_type
#endif
  integer, parameter :: turns = 50, wide = selected_real_kind(15)
  integer(MPI_ADDRESS_KIND), parameter :: bytes = 16, first = 0, second = 1
  integer(MPI_ADDRESS_KIND) :: base
  integer(8), asynchronous :: cells(2), one = 1, number
  real(wide), asynchronous :: half = 0.5, total
  integer :: me, ranks, turn, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Type_create_f90_real(15, MPI_UNDEFINED, real_type, error)
  cells = 0
  call MPI_Win_create(cells, bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, win, error)
  call MPI_Get_address(cells, base, error)
  call expect(MPI_WIN_BASE, base)
  call expect(MPI_WIN_SIZE, bytes)
  call expect(MPI_WIN_DISP_UNIT, 8_MPI_ADDRESS_KIND)
  call expect(MPI_WIN_CREATE_FLAVOR, int(MPI_WIN_FLAVOR_CREATE, MPI_ADDRESS_KIND))
  call expect(MPI_WIN_MODEL, int(MPI_WIN_UNIFIED, MPI_ADDRESS_KIND))

  do turn = 1, turns
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win, error)
    call MPI_Fetch_and_op(one, number, MPI_INTEGER8, 0, first, MPI_SUM, win, error)
    call MPI_Accumulate(half, 1, real_type, 0, second, 1, real_type, MPI_SUM, win, error)
    call MPI_Win_unlock(0, win, error)
  end do
  call MPI_Win_fence(0, win, error)
  call MPI_Get(number, 1, MPI_INTEGER8, 0, first, 1, MPI_INTEGER8, win, error)
  call MPI_Get(total, 1, real_type, 0, second, 1, real_type, win, error)
  call MPI_Win_fence(0, win, error)
  if (me == ranks - 1) print '(a, i0, a, f0.1)', 'counted ', number, ' and ', total
  call MPI_Win_free(win, error)
  call MPI_Finalize(error)

contains

  subroutine expect(keyval, expected)
    integer, intent(in) :: keyval
    integer(MPI_ADDRESS_KIND), intent(in) :: expected
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found

    call MPI_Win_get_attr(win, keyval, value, found, error)
    if (.not. found .or. value /= expected) then
      print *, 'attribute', keyval, 'is', value, 'and not', expected
      error stop
    end if
  end subroutine
end program
