/* The functions that the layer wraps. Assembly includes this, so it holds only macros.
 *
 * In each list X() marks a function of both ABIs, and M() one that only the MPICH family has. A
 * listed `Name` has a wrapper lg_MPI_Name(), and the library's own function in lg_pmpi.Name;
 * layer.h declares both. */
#pragma once

/* clang-format off */
#define LG_MPI_START_FUNCTIONS(X, M) \
    X(Init) X(Init_thread)

#define LG_MPI_COMM_FUNCTIONS(X, M) \
    X(Comm_dup) X(Comm_dup_with_info) X(Comm_idup) X(Comm_idup_with_info) X(Comm_create) \
    X(Comm_create_group) X(Comm_split) X(Comm_split_type) X(Cart_create) X(Cart_sub) \
    X(Graph_create) X(Dist_graph_create) X(Dist_graph_create_adjacent) X(Intercomm_merge) \
    X(Comm_free) X(Comm_disconnect) X(File_open)

#define LG_MPI_P2P_FUNCTIONS(X, M) \
    X(Send) M(Send_c) X(Rsend) M(Rsend_c) X(Ssend) M(Ssend_c) X(Bsend) M(Bsend_c) X(Recv) \
    M(Recv_c) X(Isend) M(Isend_c) X(Irsend) M(Irsend_c) X(Issend) M(Issend_c) X(Ibsend) \
    M(Ibsend_c) X(Irecv) M(Irecv_c) X(Send_init) M(Send_init_c) X(Rsend_init) M(Rsend_init_c) \
    X(Ssend_init) M(Ssend_init_c) X(Bsend_init) M(Bsend_init_c) X(Recv_init) M(Recv_init_c) \
    X(Start) X(Startall) X(Psend_init) X(Precv_init) \
    X(Sendrecv) M(Sendrecv_c) X(Sendrecv_replace) M(Sendrecv_replace_c) \
    X(Isendrecv) M(Isendrecv_c) X(Isendrecv_replace) M(Isendrecv_replace_c) X(Probe) X(Iprobe) \
    X(Mprobe) X(Improbe) X(Mrecv) M(Mrecv_c) X(Imrecv) M(Imrecv_c) X(Buffer_attach) \
    M(Buffer_attach_c) X(Buffer_detach) M(Buffer_detach_c) M(Buffer_flush) M(Buffer_iflush) \
    M(Comm_attach_buffer) M(Comm_attach_buffer_c) M(Comm_detach_buffer) M(Comm_detach_buffer_c) \
    M(Comm_flush_buffer) M(Comm_iflush_buffer)

#define LG_MPI_REQUEST_FUNCTIONS(X, M) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) \
    X(Request_get_status) M(Request_get_status_all) M(Request_get_status_any) \
    M(Request_get_status_some) X(Cancel) X(Request_free)

#define LG_MPI_COLLECTIVE_FUNCTIONS(X, M) \
    X(Barrier) X(Ibarrier) \
    X(Bcast) X(Ibcast) M(Bcast_c) M(Ibcast_c) \
    X(Reduce) X(Ireduce) M(Reduce_c) M(Ireduce_c) \
    X(Allreduce) X(Iallreduce) M(Allreduce_c) M(Iallreduce_c) \
    X(Reduce_scatter) X(Ireduce_scatter) M(Reduce_scatter_c) M(Ireduce_scatter_c) \
    X(Reduce_scatter_block) X(Ireduce_scatter_block) \
    M(Reduce_scatter_block_c) M(Ireduce_scatter_block_c) \
    X(Scan) X(Iscan) M(Scan_c) M(Iscan_c) \
    X(Exscan) X(Iexscan) M(Exscan_c) M(Iexscan_c) \
    X(Gather) X(Igather) M(Gather_c) M(Igather_c) \
    X(Gatherv) X(Igatherv) M(Gatherv_c) M(Igatherv_c) \
    X(Scatter) X(Iscatter) M(Scatter_c) M(Iscatter_c) \
    X(Scatterv) X(Iscatterv) M(Scatterv_c) M(Iscatterv_c) \
    X(Allgather) X(Iallgather) M(Allgather_c) M(Iallgather_c) \
    X(Allgatherv) X(Iallgatherv) M(Allgatherv_c) M(Iallgatherv_c) \
    X(Alltoall) X(Ialltoall) M(Alltoall_c) M(Ialltoall_c) \
    X(Alltoallv) X(Ialltoallv) M(Alltoallv_c) M(Ialltoallv_c) \
    X(Alltoallw) X(Ialltoallw) M(Alltoallw_c) M(Ialltoallw_c) \
    X(Neighbor_allgather) X(Ineighbor_allgather) M(Neighbor_allgather_c) M(Ineighbor_allgather_c) \
    X(Neighbor_allgatherv) X(Ineighbor_allgatherv) \
    M(Neighbor_allgatherv_c) M(Ineighbor_allgatherv_c) \
    X(Neighbor_alltoall) X(Ineighbor_alltoall) M(Neighbor_alltoall_c) M(Ineighbor_alltoall_c) \
    X(Neighbor_alltoallv) X(Ineighbor_alltoallv) M(Neighbor_alltoallv_c) M(Ineighbor_alltoallv_c) \
    X(Neighbor_alltoallw) X(Ineighbor_alltoallw) M(Neighbor_alltoallw_c) M(Ineighbor_alltoallw_c)

#define LG_MPI_WINDOW_FUNCTIONS(X, M) \
    X(Alloc_mem) X(Free_mem) X(Win_create) M(Win_create_c) X(Win_allocate) M(Win_allocate_c) \
    X(Win_allocate_shared) M(Win_allocate_shared_c) X(Win_create_dynamic) X(Win_attach) \
    X(Win_detach) X(Win_free) X(Win_get_attr) X(Win_get_group) X(Win_shared_query) \
    M(Win_shared_query_c) X(Win_lock) X(Win_lock_all) X(Win_unlock) X(Win_unlock_all) X(Win_flush) \
    X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all) X(Win_sync) X(Win_fence) \
    X(Win_post) X(Win_start) X(Win_complete) X(Win_wait) X(Win_test) X(Put) M(Put_c) X(Rput) \
    M(Rput_c) X(Get) M(Get_c) X(Rget) M(Rget_c) X(Accumulate) M(Accumulate_c) X(Raccumulate) \
    M(Raccumulate_c) X(Get_accumulate) M(Get_accumulate_c) X(Rget_accumulate) \
    M(Rget_accumulate_c) X(Fetch_and_op) X(Compare_and_swap)

#define LG_MPI_FUNCTIONS_BY_ABI(X, M) \
    LG_MPI_START_FUNCTIONS(X, M) LG_MPI_COMM_FUNCTIONS(X, M) LG_MPI_P2P_FUNCTIONS(X, M) \
    LG_MPI_REQUEST_FUNCTIONS(X, M) LG_MPI_COLLECTIVE_FUNCTIONS(X, M) LG_MPI_WINDOW_FUNCTIONS(X, M)
/* clang-format on */

#define LG_MPI_FUNCTIONS(X) LG_MPI_FUNCTIONS_BY_ABI(X, X)
