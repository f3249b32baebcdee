! Passes data round a ring through one Fortran binding: -DMPIFH, -DMPI_MODULE or -DMPI_F08.
#ifdef MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS_TYPE type(MPI_Status)
#define FIELD(status, name) status%name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define NTH_FIELD(statuses, n, name) statuses(n)%name
#else
#define HANDLE(kind) integer
#define STATUS_TYPE integer, dimension(MPI_STATUS_SIZE)
#define FIELD(status, name) status(name)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define NTH_FIELD(statuses, n, name) statuses(name, n)
#endif

program ring
#if defined(MPI_F08)
  use mpi_f08
#elif defined(MPI_MODULE)
  use mpi
#endif
  implicit none
#ifdef MPIFH
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: comm
  integer :: rank, ranks, left, right, ierr

  call MPI_Init(ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierr)
  call MPI_Comm_rank(comm, rank, ierr)
  call MPI_Comm_size(comm, ranks, ierr)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call nonblocking()
  call matched_probe()
  call persistent()
  call absolute_addresses()
  call cancelled()
  call collectives()
  call MPI_Comm_free(comm, ierr)
  call MPI_Finalize(ierr)
  if (rank == 0) print '(a)', 'ok'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds .and. ierr == MPI_SUCCESS) return
    print *, 'wrong: ', what
    call MPI_Abort(MPI_COMM_WORLD, 1, ierr)
  end subroutine

  subroutine nonblocking()
    integer, parameter :: n = 100000
    double precision, allocatable, asynchronous :: sent(:), received(:)
    HANDLE(MPI_Request) :: requests(2)
    STATUSES(statuses, 2)
    integer :: i

    allocate(sent(n), received(n))
    sent = [(rank + i, i = 1, n)]
    call MPI_Irecv(received, n, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 1, comm, requests(1), ierr)
    call MPI_Isend(sent, n, MPI_DOUBLE_PRECISION, right, 1, comm, requests(2), ierr)
    call MPI_Waitall(2, requests, statuses, ierr)
    call check(all(nint(received) == [(left + i, i = 1, n)]), 'large message')
    call check(NTH_FIELD(statuses, 1, MPI_SOURCE) == left, 'source')
    call check(requests(1) == MPI_REQUEST_NULL, 'request after the wait')
  end subroutine

  subroutine matched_probe()
    complex, asynchronous :: sent(3)
    complex :: received(3)
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Message) :: message
    STATUS_TYPE :: status
    integer :: count

    sent = cmplx(rank, 7)
    call MPI_Issend(sent, 3, MPI_COMPLEX, right, 2, comm, request, ierr)
    call MPI_Mprobe(left, MPI_ANY_TAG, comm, message, status, ierr)
    call MPI_Get_count(status, MPI_COMPLEX, count, ierr)
    call check(count == 3 .and. FIELD(status, MPI_TAG) == 2, 'probed status')
    call MPI_Mrecv(received, 3, MPI_COMPLEX, message, MPI_STATUS_IGNORE, ierr)
    call check(all(nint(real(received)) == left) .and. message == MPI_MESSAGE_NULL, 'probed message')
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
  end subroutine

  subroutine persistent()
    integer, asynchronous :: sent(1), received(1)
    HANDLE(MPI_Request) :: requests(2)
    STATUS_TYPE :: status
    integer :: round

    call MPI_Recv_init(received, 1, MPI_INTEGER, left, 3, comm, requests(1), ierr)
    call MPI_Send_init(sent, 1, MPI_INTEGER, right, 3, comm, requests(2), ierr)
    do round = 1, 3
      sent = rank * round
      call MPI_Startall(2, requests, ierr)
      call MPI_Wait(requests(1), status, ierr)
      call MPI_Wait(requests(2), MPI_STATUS_IGNORE, ierr)
      call check(received(1) == left * round .and. FIELD(status, MPI_TAG) == 3, 'persistent')
    end do
    call MPI_Request_free(requests(1), ierr)
    call MPI_Request_free(requests(2), ierr)
  end subroutine

  ! A row of a matrix, sent from MPI_BOTTOM.
  subroutine absolute_addresses()
    integer, volatile :: matrix(4, 5)
    integer :: received(5), i
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: row, placed

    matrix = reshape([(100 * rank + i, i = 1, 20)], [4, 5])
    call MPI_Get_address(matrix(2, 1), address(1), ierr)
    call MPI_Type_vector(5, 1, 4, MPI_INTEGER, row, ierr)
    call MPI_Type_create_hindexed(1, [1], address, row, placed, ierr)
    call MPI_Type_commit(placed, ierr)
    call MPI_Sendrecv(MPI_BOTTOM, 1, placed, right, 4, received, 5, MPI_INTEGER, left, 4, comm, &
                      MPI_STATUS_IGNORE, ierr)
    call check(all(received == 100 * left + [2, 6, 10, 14, 18]), 'row')
    call MPI_Type_free(placed, ierr)
    call MPI_Type_free(row, ierr)
  end subroutine

  subroutine cancelled()
    integer, asynchronous :: never(1)
    HANDLE(MPI_Request) :: request
    STATUS_TYPE :: status
    logical :: flag

    call MPI_Irecv(never, 1, MPI_INTEGER, left, 5, comm, request, ierr)
    call MPI_Test(request, flag, status, ierr)
    call check(.not. flag, 'test')
    call MPI_Cancel(request, ierr)
    call MPI_Wait(request, status, ierr)
    call MPI_Test_cancelled(status, flag, ierr)
    call check(flag, 'cancel')
  end subroutine

  ! Open MPI 5's binding of MPI_Iallgatherv writes into the request that it gets from C.
  subroutine collectives()
    integer, asynchronous :: total(1), mine(1), gathered(ranks), counts(ranks), places(ranks)
    HANDLE(MPI_Request) :: requests(2)
    integer :: i

    total = rank
    mine = 3 * rank
    counts = 1
    places = [(ranks - i, i = 1, ranks)]
    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, requests(1), ierr)
    call MPI_Iallgatherv(mine, 1, MPI_INTEGER, gathered, counts, places, MPI_INTEGER, comm, &
                         requests(2), ierr)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
    call check(total(1) == ranks * (ranks - 1) / 2, 'sum')
    call check(all(gathered == 3 * places), 'gather')
  end subroutine
end program
