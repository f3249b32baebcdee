/* Making and freeing windows, and what a program may ask about one. */
#include "client/mpi/window/window.h"

#include <limits.h>
#include <stdlib.h>

struct lg_handles lg_mpi_windows = LG_HANDLES_INITIALIZER;

/* The window whose attributes this thread is deleting. It has left the table by then, since the
 * library may give its handle to another thread at any moment. */
static thread_local struct lg_mpi_window *dying;

int lg_mpi_window_failure(int rc)
{
    const int error_class = rc == -ERANGE   ? MPI_ERR_RMA_RANGE
                            : rc == -ENOLCK ? MPI_ERR_RMA_SYNC
                            : rc == -EFAULT ? MPI_ERR_BUFFER
                                            : 0;

    return error_class ? lg_mpi_error(error_class, "%s", lg_last_error()->text)
                       : lg_mpi_failure(rc);
}

int lg_mpi_window_raise_on(MPI_Win handle, int error_class)
{
    MPI_Errhandler handler;

    if (PMPI_Win_get_errhandler(handle, &handler) == MPI_SUCCESS)
        lg_mpi_explain(handler);
    PMPI_Win_call_errhandler(handle, error_class);
    return error_class;
}

/* Making. */

static int make_handle(MPI_Info info, MPI_Win *handle)
{
    /* These calls are collective over a communicator that all threads share. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int rc = MPI_ERR_WIN;

    lg_mpi_lock(&lock);
#ifdef OPEN_MPI
    /* Open MPI makes this kind with any transport and thread level, unless `osc` excludes sm. */
    void *base;

    rc = LG_MPI_NESTED(lg_pmpi.Win_allocate_shared(0, 1, info, lg_mpi.quiet, &base, handle));
#endif
    if (rc)
        rc = LG_MPI_NESTED(lg_pmpi.Win_create(nullptr, 0, 1, info, lg_mpi.quiet, handle));
    lg_mpi_unlock(&lock);
    return rc ? lg_mpi_error(MPI_ERR_WIN, "the MPI library cannot make a handle for the window; "
                                          "it may have run out of communicators")
              : MPI_SUCCESS;
}

static int destroy(struct lg_mpi_window *window)
{
    struct lg_mpi_window *outer = dying;
    MPI_Win handle = window->handle;
    int rc = MPI_SUCCESS;

    if (handle != MPI_WIN_NULL) {
        if (lg_mpi_window_find(handle))
            lg_handles_remove(&lg_mpi_windows, lg_mpi_key(handle));
        dying = window;
        rc = lg_pmpi.Win_free(&handle);
        dying = outer;
    }
    if (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && window->base)
        lg_mpi_memory_free(window->base);
    PMPI_Group_free(&window->group);
    lg_mpi_comm_release(window->comm);
    free(window);
    return rc;
}

struct recipe {
    int flavor;
    void *base; /* For MPI_WIN_FLAVOR_ALLOCATE: where to put it. */
    MPI_Aint bytes, unit;
    MPI_Info info;
};

static int check(const struct recipe *recipe, const MPI_Win *handle)
{
    if (recipe->bytes < 0)
        return lg_mpi_error(MPI_ERR_SIZE, "the window's size %ld is negative", (long)recipe->bytes);
    if (recipe->unit <= 0 || recipe->unit > INT_MAX)
        return lg_mpi_error(MPI_ERR_DISP, "the displacement unit %ld is not from 1 to %d",
                            (long)recipe->unit, INT_MAX);
    if (!handle || (recipe->flavor == MPI_WIN_FLAVOR_ALLOCATE && !recipe->base))
        return lg_mpi_error(MPI_ERR_ARG, "the place for the window or for its address is NULL");
    return MPI_SUCCESS;
}

/* All that this rank can do alone. Once *made is set, it is the caller's to destroy. */
static int prepare(struct lg_mpi_comm *comm, const struct recipe *recipe,
                   struct lg_mpi_window **made)
{
    const bool allocates = recipe->flavor == MPI_WIN_FLAVOR_ALLOCATE;
    struct lg_mpi_window *window = *made = malloc(sizeof(*window));
    MPI_Win handle;
    int rc;

    if (!window)
        return lg_mpi_error(MPI_ERR_NO_MEM, "no memory is left for a window");
    *window = (struct lg_mpi_window){.handle = MPI_WIN_NULL,
                                     .ranks = comm->core.size,
                                     .comm = lg_mpi_comm_hold(comm),
                                     .base = allocates ? nullptr : recipe->base,
                                     .bytes = recipe->bytes,
                                     .unit = (int)recipe->unit,
                                     .flavor = recipe->flavor,
                                     .model = MPI_WIN_UNIFIED};
    PMPI_Comm_group(comm->handle, &window->group);
    if (allocates && recipe->bytes &&
        !(window->base = lg_mpi_memory_new(recipe->bytes, recipe->info)))
        return lg_mpi_error(MPI_ERR_NO_MEM, "cannot allocate a window of %ld bytes",
                            (long)recipe->bytes);
    if ((rc = make_handle(recipe->info, &handle)))
        return rc;
    window->handle = handle;
    if (!lg_handles_add(&lg_mpi_windows, lg_mpi_key(handle), window))
        return lg_mpi_error(MPI_ERR_NO_MEM, "no memory is left for a window");
    return MPI_SUCCESS;
}

/* A rank that fails still takes part, so that all fail together. */
static int create(struct lg_mpi_comm *comm, const struct recipe *recipe, MPI_Win *handle)
{
    const struct lg_comm own = {.job = lg_mpi.job,
                                .context = lg_mpi_comm_draw_context(comm),
                                .rank = comm->core.rank,
                                .size = comm->core.size,
                                .members = comm->core.members};
    struct lg_mpi_window *window = nullptr;
    int rc = check(recipe, handle) ?: prepare(comm, recipe, &window);

    comm->has_had_windows = true;
    lg_mpi_count(LG_KIND_RMA, LG_ROUTE_CARRIED, 0);
    if (rc || !window) {
        lg_window_open(&own, nullptr, nullptr);
    } else {
        const struct lg_window_memory memory = {(uintptr_t)window->base, window->bytes,
                                                window->unit,
                                                window->flavor == MPI_WIN_FLAVOR_DYNAMIC};

        rc = lg_mpi_result(lg_window_open(&own, &memory, &window->core));
    }
    if (rc || !window) {
        if (window)
            destroy(window);
        return lg_mpi_raise(comm, rc);
    }
    if (recipe->flavor == MPI_WIN_FLAVOR_ALLOCATE)
        *(void **)recipe->base = window->base;
    if (!lg_mpi.threaded)
        lg_window_serialize(window->core);
    atomic_fetch_add_explicit(&lg_mpi.windows, 1, memory_order_relaxed);
    *handle = window->handle;
    return MPI_SUCCESS;
}

static int count_native_window(int rc, int change)
{
    if (rc == MPI_SUCCESS && lg_mpi.job)
        lg_mpi_native_windows(change);
    return rc;
}

#define NATIVE_WINDOW(call) count_native_window(LG_MPI_NESTED(lg_pmpi.call), 1)

#define DEFINE_MAKERS(suffix, Unit)                                                              \
    int lg_MPI_Win_create##suffix(void *base, MPI_Aint bytes, Unit unit, MPI_Info info,          \
                                  MPI_Comm handle, MPI_Win *win)                                 \
    {                                                                                            \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_RMA);                         \
                                                                                                 \
        if (!comm)                                                                               \
            return NATIVE_WINDOW(Win_create##suffix(base, bytes, unit, info, handle, win));      \
        return create(comm, &(struct recipe){MPI_WIN_FLAVOR_CREATE, base, bytes, unit, info},    \
                      win);                                                                      \
    }                                                                                            \
                                                                                                 \
    int lg_MPI_Win_allocate##suffix(MPI_Aint bytes, Unit unit, MPI_Info info, MPI_Comm handle,   \
                                    void *base, MPI_Win *win)                                    \
    {                                                                                            \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_RMA);                         \
                                                                                                 \
        if (!comm)                                                                               \
            return NATIVE_WINDOW(Win_allocate##suffix(bytes, unit, info, handle, base, win));    \
        return create(comm, &(struct recipe){MPI_WIN_FLAVOR_ALLOCATE, base, bytes, unit, info},  \
                      win);                                                                      \
    }                                                                                            \
                                                                                                 \
    int lg_MPI_Win_allocate_shared##suffix(MPI_Aint bytes, Unit unit, MPI_Info info,             \
                                           MPI_Comm handle, void *base, MPI_Win *win)            \
    {                                                                                            \
        lg_mpi_count_native(LG_KIND_RMA, LG_ROUTE_WINDOW);                                       \
        return NATIVE_WINDOW(Win_allocate_shared##suffix(bytes, unit, info, handle, base, win)); \
    }

DEFINE_MAKERS(, int)
LG_MPI_IF_LARGE(DEFINE_MAKERS(_c, MPI_Aint))

int lg_MPI_Win_create_dynamic(MPI_Info info, MPI_Comm handle, MPI_Win *win)
{
    struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_RMA);

    if (!comm)
        return NATIVE_WINDOW(Win_create_dynamic(info, handle, win));
    return create(comm, &(struct recipe){MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info}, win);
}

int lg_MPI_Win_free(MPI_Win *handle)
{
    struct lg_mpi_window *window = handle ? lg_mpi_window_find(*handle) : nullptr;

    if (!window)
        return count_native_window(lg_pmpi.Win_free(handle), -1);

    int closed = lg_window_close(window->core), rc = lg_mpi_window_raise(window, closed);

    if (closed == -ENOLCK)
        return rc;
    atomic_fetch_sub_explicit(&lg_mpi.windows, 1, memory_order_relaxed);
    *handle = MPI_WIN_NULL;
    return destroy(window) ?: rc;
}

/* Dynamic windows. */

static int check_dynamic(const struct lg_mpi_window *window)
{
    return window->flavor == MPI_WIN_FLAVOR_DYNAMIC
               ? MPI_SUCCESS
               : lg_mpi_error(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
}

static int raise_attach(const struct lg_mpi_window *window, int rc)
{
    if (rc == -EINVAL || rc == -ENOMEM)
        rc = lg_mpi_error(MPI_ERR_RMA_ATTACH, "%s", lg_last_error()->text);
    return lg_mpi_window_raise(window, rc);
}

int lg_MPI_Win_attach(MPI_Win handle, void *base, MPI_Aint bytes)
{
    struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window)
        return lg_pmpi.Win_attach(handle, base, bytes);
    if (bytes < 0)
        return lg_mpi_window_raise(
            window, lg_mpi_error(MPI_ERR_SIZE, "the size %ld is negative", (long)bytes));
    return raise_attach(window, check_dynamic(window)
                                    ?: lg_window_attach(window->core, (uintptr_t)base, bytes));
}

int lg_MPI_Win_detach(MPI_Win handle, const void *base)
{
    struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window)
        return lg_pmpi.Win_detach(handle, base);
    return raise_attach(window,
                        check_dynamic(window) ?: lg_window_detach(window->core, (uintptr_t)base));
}

/* Questions. */

static struct lg_mpi_window *find_even_dying(MPI_Win handle)
{
    return dying && dying->handle == handle ? dying : lg_mpi_window_find(handle);
}

int lg_MPI_Win_get_group(MPI_Win handle, MPI_Group *group)
{
    struct lg_mpi_window *window = find_even_dying(handle);

    if (!window || !group)
        return lg_pmpi.Win_get_group(handle, group);
    return PMPI_Group_excl(window->group, 0, (const int[]){0}, group); /* A copy. */
}

int lg_MPI_Win_get_attr(MPI_Win handle, int keyval, void *value, int *found)
{
    struct lg_mpi_window *window = value && found ? find_even_dying(handle) : nullptr;

    if (window && keyval == MPI_WIN_BASE)
        *(void **)value = window->base;
    else if (window && keyval == MPI_WIN_SIZE)
        *(MPI_Aint **)value = &window->bytes;
    else if (window && keyval == MPI_WIN_DISP_UNIT)
        *(int **)value = &window->unit;
    else if (window && keyval == MPI_WIN_CREATE_FLAVOR)
        *(int **)value = &window->flavor;
    else if (window && keyval == MPI_WIN_MODEL)
        *(int **)value = &window->model;
    else
        return lg_pmpi.Win_get_attr(handle, keyval, value, found);
    *found = true;
    return MPI_SUCCESS;
}

void lg_mpi_window_correct_attribute(const MPI_Fint *handle, const MPI_Fint *keyval,
                                     MPI_Aint *value)
{
#ifdef OPEN_MPI
    const struct lg_mpi_window *window = find_even_dying(PMPI_Win_f2c(*handle));
    const int key = *keyval;
#else
    const struct lg_mpi_window *window = find_even_dying((MPI_Win)*handle);
    const int key = *keyval - 1; /* Fortran's predefined keys follow those of C. */
#endif

    if (window && key == MPI_WIN_BASE)
        *value = (MPI_Aint)window->base;
    else if (window && key == MPI_WIN_SIZE)
        *value = window->bytes;
    else if (window && key == MPI_WIN_DISP_UNIT)
        *value = window->unit;
    else if (window && key == MPI_WIN_CREATE_FLAVOR)
        *value = window->flavor;
    else if (window && key == MPI_WIN_MODEL)
        *value = window->model;
}

/* From MPI 4.1 on, any window may be asked, and may answer that another rank's part is not shared.
 */
#define DEFINE_SHARED_QUERY(name, Unit)                                                            \
    int lg_MPI_##name(MPI_Win handle, int rank, MPI_Aint *bytes, typeof(Unit) *unit, void *base)   \
    {                                                                                              \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                           \
                                                                                                   \
        if (!window || !bytes || !unit || !base)                                                   \
            return lg_pmpi.name(handle, rank, bytes, unit, base);                                  \
                                                                                                   \
        const bool own = rank == window->comm->core.rank;                                          \
                                                                                                   \
        *bytes = own ? window->bytes : 0;                                                          \
        *unit = window->unit;                                                                      \
        *(void **)base = own ? window->base : nullptr;                                             \
        return lg_mpi_window_raise(                                                                \
            window, rank == MPI_PROC_NULL ? MPI_SUCCESS : lg_mpi_window_check_rank(window, rank)); \
    }

DEFINE_SHARED_QUERY(Win_shared_query, int)
LG_MPI_IF_LARGE(DEFINE_SHARED_QUERY(Win_shared_query_c, MPI_Aint))
