! The nonblocking collectives whose Fortran forms keep arrays with the request in Open MPI 5, and
! reductions of Fortran's own types.
program collectives
  use mpi
  implicit none
  integer :: rank, ranks, ierr, round, i, share
  integer :: requests(6)
  integer, allocatable, asynchronous :: counts(:), at(:), sent(:), got(:, :)
  double precision :: place(2)
  complex(kind(1d0)) :: total
  logical :: anybody

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  allocate(got(ranks, 6))
  counts = [(1, i = 1, ranks)]
  at = [(i - 1, i = 1, ranks)]
  do round = 1, 50
    sent = [(round + 100 * rank, i = 1, ranks)]
    got = -1
    call MPI_Iallgatherv(sent, 1, MPI_INTEGER, got(1, 1), counts, at, MPI_INTEGER, &
                         MPI_COMM_WORLD, requests(1), ierr)
    call MPI_Ialltoallv(sent, counts, at, MPI_INTEGER, got(1, 2), counts, at, MPI_INTEGER, &
                        MPI_COMM_WORLD, requests(2), ierr)
    call MPI_Igatherv(sent, 1, MPI_INTEGER, got(1, 3), counts, at, MPI_INTEGER, 0, &
                      MPI_COMM_WORLD, requests(3), ierr)
    call MPI_Iscatterv(sent, counts, at, MPI_INTEGER, got(1, 4), 1, MPI_INTEGER, 0, &
                       MPI_COMM_WORLD, requests(4), ierr)
    call MPI_Ireduce_scatter(sent, got(1, 5), counts, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, &
                             requests(5), ierr)
    call MPI_Ibarrier(MPI_COMM_WORLD, requests(6), ierr)
    call MPI_Waitall(6, requests, MPI_STATUSES_IGNORE, ierr)
    share = round + 100 * (ranks - 1)
    if (any(got(:, 1) /= round + 100 * at) .or. any(got(:, 2) /= got(:, 1))) error stop 1
    if (rank == 0 .and. any(got(:, 3) /= got(:, 1))) error stop 2
    if (got(1, 4) /= round .or. got(1, 5) /= share) error stop 3
  end do

  place = [-abs(rank - 1), rank]
  total = cmplx(1, 2, kind(1d0))
  anybody = rank == 1
  call MPI_Allreduce(MPI_IN_PLACE, place, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, ierr)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_Allreduce(MPI_IN_PLACE, anybody, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, ierr)
  if (place(2) /= 1 .or. total /= cmplx(ranks, 2 * ranks) .or. .not. anybody) error stop 4
  call MPI_Finalize(ierr)
  print '(a)', 'ok'
end program
