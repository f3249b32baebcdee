/* One-sided calls. They are timed, and count as uses of their buffers, but have no slack. */
#include "client/advise/call.h"

static int access_with(struct lg_call *call, const void *data, MPI_Count count, MPI_Datatype type,
                       int peer, enum lg_direction direction)
{
    const struct lg_area area = lg_area_of(data, peer == MPI_PROC_NULL ? 0 : count, type);

    return lg_call_simple(call, &area, direction);
}

#define MOVE(name, Count, Data, direction)                                                       \
    int lg_advise_##name(Data data, Count n, MPI_Datatype t, int peer, MPI_Aint at, Count far_n, \
                         MPI_Datatype far_t, MPI_Win window)                                     \
    {                                                                                            \
        LG_CALL(name, LG_CALL_ONE_SIDED, data, n, t, peer, at, far_n, far_t, window);            \
        return access_with(&call, data, n, t, peer, direction);                                  \
    }
LG_MPI_BOTH(MOVE, Put, const void *, LG_OUTGOING)
LG_MPI_BOTH(MOVE, Get, void *, LG_INCOMING)

#define ACCUMULATE(name, Count)                                                            \
    int lg_advise_##name(const void *data, Count n, MPI_Datatype t, int peer, MPI_Aint at, \
                         Count far_n, MPI_Datatype far_t, MPI_Op op, MPI_Win window)       \
    {                                                                                      \
        LG_CALL(name, LG_CALL_ONE_SIDED, data, n, t, peer, at, far_n, far_t, op, window);  \
        return access_with(&call, data, n, t, peer, LG_OUTGOING);                          \
    }
LG_MPI_BOTH(ACCUMULATE, Accumulate)

#define GET_ACCUMULATE(name, Count)                                                               \
    int lg_advise_##name(const void *s, Count sn, MPI_Datatype st, void *r, Count rn,             \
                         MPI_Datatype rt, int peer, MPI_Aint at, Count far_n, MPI_Datatype far_t, \
                         MPI_Op op, MPI_Win window)                                               \
    {                                                                                             \
        LG_CALL(name, LG_CALL_ONE_SIDED, s, sn, st, r, rn, rt, peer, at, far_n, far_t, op,        \
                window);                                                                          \
        return access_with(&call, r, rn, rt, peer, LG_INCOMING);                                  \
    }
LG_MPI_BOTH(GET_ACCUMULATE, Get_accumulate)

int lg_advise_Fetch_and_op(const void *data, void *result, MPI_Datatype type, int peer, MPI_Aint at,
                           MPI_Op op, MPI_Win window)
{
    LG_CALL(Fetch_and_op, LG_CALL_ONE_SIDED, data, result, type, peer, at, op, window);
    return access_with(&call, result, 1, type, peer, LG_INCOMING);
}

int lg_advise_Compare_and_swap(const void *data, const void *expected, void *result,
                               MPI_Datatype type, int peer, MPI_Aint at, MPI_Win window)
{
    LG_CALL(Compare_and_swap, LG_CALL_ONE_SIDED, data, expected, result, type, peer, at, window);
    return access_with(&call, result, 1, type, peer, LG_INCOMING);
}

#define TIMED(name, kind, parameters, ...)        \
    int lg_advise_##name parameters               \
    {                                             \
        LG_CALL(name, kind, __VA_ARGS__);         \
        return lg_call_simple(&call, nullptr, 0); \
    }
TIMED(Win_lock, LG_CALL_PASSIVE, (int type, int peer, int hints, MPI_Win window), type, peer, hints,
      window)
TIMED(Win_unlock, LG_CALL_PASSIVE, (int peer, MPI_Win window), peer, window)
TIMED(Win_lock_all, LG_CALL_PASSIVE, (int hints, MPI_Win window), hints, window)
TIMED(Win_unlock_all, LG_CALL_PASSIVE, (MPI_Win window), window)
TIMED(Win_flush, LG_CALL_PASSIVE, (int peer, MPI_Win window), peer, window)
TIMED(Win_flush_all, LG_CALL_PASSIVE, (MPI_Win window), window)
TIMED(Win_flush_local, LG_CALL_PASSIVE, (int peer, MPI_Win window), peer, window)
TIMED(Win_flush_local_all, LG_CALL_PASSIVE, (MPI_Win window), window)
TIMED(Win_fence, LG_CALL_OTHER, (int hints, MPI_Win window), hints, window)
TIMED(Win_start, LG_CALL_OTHER, (MPI_Group peers, int hints, MPI_Win window), peers, hints, window)
TIMED(Win_complete, LG_CALL_OTHER, (MPI_Win window), window)
TIMED(Win_wait, LG_CALL_OTHER, (MPI_Win window), window)
TIMED(Win_free, LG_CALL_OTHER, (MPI_Win * window), window)
