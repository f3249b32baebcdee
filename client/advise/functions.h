/* The functions that the profiler wraps. Assembly includes this, so it holds only macros.
 *
 * X() marks a function of both ABIs, and M() one that only the MPICH family has. */
#pragma once

/* clang-format off */
#define LG_ADVISE_SIZED(X, M, name) X(name) M(name##_c)
#define LG_ADVISE_PAIR(X, M, blocking, nonblocking) \
    LG_ADVISE_SIZED(X, M, blocking) LG_ADVISE_SIZED(X, M, nonblocking)

#define LG_ADVISE_FUNCTIONS_BY_ABI(X, M) \
    X(Init) X(Init_thread) X(Pcontrol) \
    LG_ADVISE_PAIR(X, M, Send, Isend) LG_ADVISE_SIZED(X, M, Send_init) \
    LG_ADVISE_PAIR(X, M, Bsend, Ibsend) LG_ADVISE_SIZED(X, M, Bsend_init) \
    LG_ADVISE_PAIR(X, M, Rsend, Irsend) LG_ADVISE_SIZED(X, M, Rsend_init) \
    LG_ADVISE_PAIR(X, M, Ssend, Issend) LG_ADVISE_SIZED(X, M, Ssend_init) \
    LG_ADVISE_PAIR(X, M, Recv, Irecv) LG_ADVISE_SIZED(X, M, Recv_init) \
    LG_ADVISE_PAIR(X, M, Mrecv, Imrecv) \
    LG_ADVISE_SIZED(X, M, Sendrecv) LG_ADVISE_SIZED(X, M, Sendrecv_replace) \
    X(Probe) X(Iprobe) X(Mprobe) X(Improbe) \
    X(Start) X(Startall) X(Request_free) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) \
    X(Barrier) X(Ibarrier) \
    LG_ADVISE_PAIR(X, M, Bcast, Ibcast) \
    LG_ADVISE_PAIR(X, M, Reduce, Ireduce) \
    LG_ADVISE_PAIR(X, M, Allreduce, Iallreduce) \
    LG_ADVISE_PAIR(X, M, Scan, Iscan) \
    LG_ADVISE_PAIR(X, M, Exscan, Iexscan) \
    LG_ADVISE_PAIR(X, M, Reduce_scatter, Ireduce_scatter) \
    LG_ADVISE_PAIR(X, M, Reduce_scatter_block, Ireduce_scatter_block) \
    LG_ADVISE_PAIR(X, M, Gather, Igather) \
    LG_ADVISE_PAIR(X, M, Gatherv, Igatherv) \
    LG_ADVISE_PAIR(X, M, Scatter, Iscatter) \
    LG_ADVISE_PAIR(X, M, Scatterv, Iscatterv) \
    LG_ADVISE_PAIR(X, M, Allgather, Iallgather) \
    LG_ADVISE_PAIR(X, M, Allgatherv, Iallgatherv) \
    LG_ADVISE_PAIR(X, M, Alltoall, Ialltoall) \
    LG_ADVISE_PAIR(X, M, Alltoallv, Ialltoallv) \
    LG_ADVISE_PAIR(X, M, Alltoallw, Ialltoallw) \
    LG_ADVISE_PAIR(X, M, Neighbor_allgather, Ineighbor_allgather) \
    LG_ADVISE_PAIR(X, M, Neighbor_allgatherv, Ineighbor_allgatherv) \
    LG_ADVISE_PAIR(X, M, Neighbor_alltoall, Ineighbor_alltoall) \
    LG_ADVISE_PAIR(X, M, Neighbor_alltoallv, Ineighbor_alltoallv) \
    LG_ADVISE_PAIR(X, M, Neighbor_alltoallw, Ineighbor_alltoallw) \
    LG_ADVISE_SIZED(X, M, Put) LG_ADVISE_SIZED(X, M, Get) \
    LG_ADVISE_SIZED(X, M, Accumulate) LG_ADVISE_SIZED(X, M, Get_accumulate) \
    X(Fetch_and_op) X(Compare_and_swap) \
    X(Win_lock) X(Win_unlock) X(Win_lock_all) X(Win_unlock_all) \
    X(Win_flush) X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all) \
    X(Win_fence) X(Win_start) X(Win_complete) X(Win_wait) \
    LG_ADVISE_SIZED(X, M, Win_create) LG_ADVISE_SIZED(X, M, Win_allocate) X(Win_free) \
    X(Comm_dup) X(Comm_split) X(Comm_create)
/* clang-format on */

#define LG_ADVISE_FUNCTIONS(X) LG_ADVISE_FUNCTIONS_BY_ABI(X, X)
