/* Each kind of call on two ranks. A line's mark gives its calls and bytes over both ranks. */
#include <mpi.h>
#include <stdio.h>

#define W MPI_COMM_WORLD
#define I MPI_INT
#define MANY 100

static int rank, peer, s[MANY], r[MANY], count[] = {3, 5}, at[] = {0, 10};
static MPI_Request q[2 * MANY];
static MPI_Status *const ignore = MPI_STATUS_IGNORE;

/* clang-format off */
static void messages(void)
{
    MPI_Message message;
    int done, index, indices[2];

    MPI_Irecv(r, 9, I, peer, 0, W, q); /* @2 72 */
    MPI_Ssend(s, 2, I, peer, 0, W); /* @2 16 */
    MPI_Wait(q, ignore); /* @2 16 */
    MPI_Issend(s, 3, I, peer, 0, W, q); /* @2 24 */
    MPI_Probe(peer, 0, W, ignore); /* @2 0 */
    MPI_Mprobe(peer, 0, W, &message, ignore); /* @2 0 */
    MPI_Mrecv(r, 9, I, &message, ignore); /* @2 24 */
    MPI_Waitany(1, q, &index, ignore); /* @2 24 */
    MPI_Sendrecv_replace(r, 4, I, peer, 0, peer, 0, W, ignore); /* @2 64 */
    MPI_Send(s, 5, I, MPI_PROC_NULL, 0, W); /* @2 0 */
    MPI_Recv(r, 5, I, MPI_PROC_NULL, 0, W, ignore); /* @2 0 */
    MPI_Send_init(s, 6, I, peer, 0, W, q);
    MPI_Recv_init(r, 6, I, peer, 0, W, q + 1);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, q); /* @6 288 */
        MPI_Waitall(2, q, MPI_STATUSES_IGNORE); /* @6 288 */
    }
    MPI_Waitsome(2, q, &done, indices, MPI_STATUSES_IGNORE); /* @2 0 */
    MPI_Request_free(q);
    MPI_Request_free(q + 1);
    for (int i = 0; i < MANY; i++) {
        MPI_Isend(s + i, 1, I, peer, i, W, q + i); /* @200 800 */
        MPI_Irecv(r + i, 1, I, peer, i, W, q + MANY + i);
    }
    MPI_Waitall(2 * MANY, q, MPI_STATUSES_IGNORE); /* @2 1600 */
#if MPI_VERSION >= 4
    MPI_Sendrecv_c(s, 1, I, peer, 0, r, 1, I, peer, 0, W, ignore); /* @2 16 */
    MPI_Allgatherv_c(s, count[rank], I, r, (MPI_Count[]){3, 5}, (MPI_Aint[]){0, 10}, I, W); /* @2 96 */
#endif
}

static void collectives(void)
{
    const int own[] = {count[rank], count[rank]}, bytes_at[] = {0, 40};
    const MPI_Datatype types[] = {I, I};

    MPI_Barrier(W); /* @2 0 */
    MPI_Bcast(s, 2, I, 0, W); /* @2 16 */
    MPI_Reduce(s, r, 2, I, MPI_SUM, 1, W); /* @2 24 */
    MPI_Allreduce(MPI_IN_PLACE, r, 2, I, MPI_SUM, W); /* @2 16 */
    MPI_Scan(s, r, 2, I, MPI_SUM, W); /* @2 32 */
    MPI_Exscan(s, r, 2, I, MPI_SUM, W); /* @2 24 */
    MPI_Reduce_scatter(s, r, count, I, MPI_SUM, W); /* @2 96 */
    MPI_Reduce_scatter_block(s, r, 2, I, MPI_SUM, W); /* @2 48 */
    MPI_Gather(s, 2, I, r, 2, rank ? MPI_DATATYPE_NULL : I, 0, W); /* @2 32 */
    MPI_Scatter(s, 2, rank ? MPI_DATATYPE_NULL : I, r, 2, I, 0, W); /* @2 32 */
    MPI_Gatherv(s, count[rank], I, r, rank ? nullptr : count, rank ? nullptr : at, I, 0, W); /* @2 64 */
    MPI_Scatterv(s, rank ? nullptr : count, rank ? nullptr : at, I, r, count[rank], I, 0, W); /* @2 64 */
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, r, 2, I, W); /* @2 32 */
    MPI_Allgatherv(s, count[rank], I, r, count, at, I, W); /* @2 96 */
    MPI_Alltoall(s, 2, I, r, 2, I, W); /* @2 64 */
    MPI_Alltoallv(s, own, at, I, r, count, at, I, W); /* @2 128 */
    MPI_Alltoallw(s, own, bytes_at, types, r, count, bytes_at, types, W); /* @2 128 */
    MPI_Iallreduce(s, r, 2, I, MPI_SUM, W, q); /* @2 32 */
    MPI_Wait(q, ignore); /* @2 32 */
}

static void between_groups(void)
{
    MPI_Comm both;

    MPI_Intercomm_create(MPI_COMM_SELF, 0, W, peer, 0, &both);
    MPI_Sendrecv(s, 1, I, 0, 0, r, 1, I, 0, 0, both, ignore); /* @2 16 */
    MPI_Bcast(s, 2, I, rank ? 0 : MPI_ROOT, both); /* @2 0 */
    MPI_Comm_free(&both);
}

static void windows(void)
{
    MPI_Win window;
    int *base;

    MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, W, &base, &window); /* @2 0 */
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window); /* @2 0 */
    MPI_Put(s, 2, I, peer, 0, 2, I, window); /* @2 16 */
    MPI_Get(r, 3, I, peer, 2, 3, I, window); /* @2 24 */
    MPI_Fetch_and_op(s, r + 9, I, peer, 9, MPI_SUM, window); /* @2 8 */
    MPI_Win_unlock(peer, window); /* @2 0 */
    MPI_Win_free(&window);
}
/* clang-format on */

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &rank);
    peer = !rank;
    messages();
    collectives();
    between_groups();
    windows();
    return MPI_Finalize();
}
