! A part of main.c's cases, from Fortran.
program operations
  use mpi
  implicit none
  integer, parameter :: batches = 5, world = MPI_COMM_WORLD
  real(8), parameter :: batch_s = 0.004d0
  real(8), allocatable, asynchronous :: sent(:), received(:)
  integer :: rank, ranks, partner, n, argument, error
  character(64) :: name

  call MPI_Init(error)
  call MPI_Comm_rank(world, rank, error)
  call MPI_Comm_size(world, ranks, error)
  partner = mod(rank + ranks / 2, ranks)
  do argument = 1, command_argument_count()
    call run_case()
  end do
  call MPI_Finalize(error)

contains

  subroutine run_case()
    character(64) :: text
    real(8) :: times(batches), digest
    integer :: steps, i

    call get_command_argument(argument, text)
    name = text(:index(text, ':') - 1)
    read (text(index(text, ':') + 1:), *) n
    n = n / 8
    allocate (sent(n), source=rank + 1d0)
    allocate (received(n), source=0d0)
    call step()
    digest = over_ranks(sum(received) * (rank + 1), MPI_SUM)
    steps = 1
    do while (batch(steps) * steps < batch_s)
      steps = steps * 2
    end do
    times = [(batch(steps), i=1, batches)]
    ! What is least after the lower half is gone is the median.
    do i = 1, (batches - 1) / 2
      times(minloc(times, 1)) = huge(times)
    end do
    if (rank == 0) print '(a, 1x, es10.4, 1x, i0)', trim(text), minval(times), int(digest, 8)
    flush (6)
    deallocate (sent, received)
  end subroutine

  real(8) function over_ranks(mine, op)
    real(8), intent(in) :: mine
    integer, intent(in) :: op
    real(8) :: values(1), results(1)

    values = mine
    call MPI_Allreduce(values, results, 1, MPI_DOUBLE_PRECISION, op, world, error)
    over_ranks = results(1)
  end function

  real(8) function batch(steps)
    integer, intent(in) :: steps
    real(8) :: start
    integer :: i

    call MPI_Barrier(world, error)
    start = MPI_Wtime()
    do i = 1, steps
      call step()
    end do
    batch = over_ranks((MPI_Wtime() - start) / steps, MPI_MAX)
  end function

  subroutine step()
    integer, parameter :: type = MPI_DOUBLE_PRECISION
    integer :: requests(2)

    select case (name)
    case ('pingpong')
      if (rank < partner) call MPI_Send(sent, n, type, partner, 0, world, error)
      call MPI_Recv(received, n, type, partner, 0, world, MPI_STATUS_IGNORE, error)
      if (rank > partner) call MPI_Send(sent, n, type, partner, 0, world, error)
    case ('swap')
      call MPI_Irecv(received, n, type, partner, 0, world, requests(1), error)
      call MPI_Isend(sent, n, type, partner, 0, world, requests(2), error)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    case ('barrier')
      call MPI_Barrier(world, error)
    case ('allreduce')
      call MPI_Allreduce(sent, received, n, type, MPI_SUM, world, error)
    case default
      error stop 'no such operation'
    end select
  end subroutine

end program
