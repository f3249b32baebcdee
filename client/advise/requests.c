/* Follows each request from the call that started it to the one that completes it. */
#include "client/advise/call.h"

#define FEW_REQUESTS 32

struct request {
    uint64_t handle;
    struct lg_operation operation;
    bool is_persistent, is_active;
    /* Libraries give one handle to all sends that completed at once. Also links the spare ones. */
    struct request *next;
    UT_hash_handle hh;
};

/* The arguments of a wait or test as they were before it. */
struct waiting {
    int count;
    MPI_Request *handles;
    MPI_Status *statuses; /* The caller's, unless it ignores them. */
    void *allocated;
    MPI_Request few_handles[FEW_REQUESTS];
    MPI_Status few_statuses[FEW_REQUESTS];
};

static struct request *table, *spare;

static struct request *find(MPI_Request handle)
{
    const uint64_t key = lg_mpi_key(handle);
    struct request *request;

    HASH_FIND_BYHASHVALUE(hh, table, &key, sizeof(key), lg_hash_word(key), request);
    return request;
}

static void insert(struct request *request)
{
    HASH_ADD_BYHASHVALUE(hh, table, handle, sizeof(request->handle), lg_hash_word(request->handle),
                         request);
}

static struct request *add(MPI_Request handle)
{
    static struct request keeper; /* uthash frees a table whenever it becomes empty. */
    struct request *same = find(handle), *request = spare ? spare : calloc(1, sizeof(*request));

    if (!request)
        return nullptr;
    if (!table)
        insert(&keeper);
    spare = request->next;
    request->handle = lg_mpi_key(handle);
    request->next = same ? same->next : nullptr;
    if (same)
        same->next = request;
    else
        insert(request);
    return request;
}

/* `first` is what find() gave. Of several with one handle, the latest goes first. */
static void remove_one(struct request *first)
{
    struct request *gone = first->next ? first->next : first;

    if (gone == first)
        HASH_DELETE(hh, table, first);
    else
        first->next = gone->next;
    gone->next = spare;
    spare = gone;
}

int lg_call_nonblocking(struct lg_call *call, const struct lg_operation *operation,
                        MPI_Request handle, bool is_persistent)
{
    struct request *request;

    lg_call_settle(call);
    request = add(handle);
    if (request) {
        request->operation = *operation;
        request->is_persistent = is_persistent;
        request->is_active = !is_persistent;
        if (request->is_active)
            lg_call_start(call, &request->operation);
    }
    return lg_call_end(call);
}

static int start(struct lg_call *call, int count, const MPI_Request *handles)
{
    lg_call_settle(call);
    for (int i = 0; i < count; i++) {
        struct request *request = find(handles[i]);

        if (request) {
            request->is_active = true;
            lg_call_start(call, &request->operation);
        }
    }
    return lg_call_end(call);
}

int lg_advise_Start(MPI_Request *handle)
{
    LG_CALL(Start, LG_CALL_START, handle);
    return start(&call, 1, handle);
}

int lg_advise_Startall(int count, MPI_Request handles[])
{
    LG_CALL(Startall, LG_CALL_START, count, handles);
    return start(&call, count, handles);
}

int lg_advise_Request_free(MPI_Request *handle)
{
    MPI_Request freed = handle ? *handle : MPI_REQUEST_NULL;
    struct request *request;

    LG_CALL(Request_free, LG_CALL_START, handle);
    lg_call_settle(&call);
    request = find(freed);
    if (request)
        remove_one(request);
    return lg_call_end(&call);
}

/* Returns the statuses to pass on. Without memory, nothing is followed. */
static MPI_Status *prepare(struct waiting *waiting, int count, const MPI_Request *handles,
                           MPI_Status *statuses, bool ignores_statuses)
{
    MPI_Status *own = waiting->few_statuses;

    waiting->count = handles && count > 0 ? count : 0;
    waiting->handles = waiting->few_handles;
    waiting->allocated = nullptr;
    if (waiting->count > FEW_REQUESTS) {
        waiting->allocated = malloc((size_t)count * (sizeof(MPI_Request) + sizeof(MPI_Status)));
        waiting->handles = waiting->allocated;
        waiting->count = waiting->allocated ? count : 0;
        own = waiting->allocated ? (MPI_Status *)(waiting->handles + count) : statuses;
    }
    for (int i = 0; i < waiting->count; i++)
        waiting->handles[i] = handles[i];
    waiting->statuses = ignores_statuses && waiting->count ? own : statuses;
    return waiting->statuses;
}

static void complete(struct lg_call *call, MPI_Request handle, const MPI_Status *status)
{
    struct request *first = find(handle);
    struct request *request = first && first->next ? first->next : first;

    if (!request || !request->is_active)
        return;
    if (status) {
        struct lg_operation operation = request->operation;

        lg_call_complete(call, &operation, status);
    }
    request->is_active = false;
    if (!request->is_persistent)
        remove_one(first);
}

/* `indices` lists the `done` requests that completed, or is nullptr if those are the first. Neither
 * is read after an error; then the requests that the library has freed are forgotten. */
static int finish(struct lg_call *call, struct waiting *waiting, const MPI_Request *handles,
                  int done, const int *indices)
{
    lg_call_settle(call);
    call->operations = (size_t)waiting->count;
    if (call->rc != MPI_SUCCESS) {
        for (int i = 0; i < waiting->count; i++)
            if (handles[i] != waiting->handles[i])
                complete(call, waiting->handles[i], nullptr);
    } else {
        for (int i = 0; i < done && i < waiting->count; i++)
            complete(call, waiting->handles[indices ? indices[i] : i], &waiting->statuses[i]);
    }
    free(waiting->allocated);
    return lg_call_end(call);
}

/* `done` is evaluated only after success. */
#define COMPLETE(name, kind, count, handles, statuses, ignored, done, indices, ...)    \
    struct waiting waiting;                                                            \
    LG_CALL_BEGIN(name, kind, __VA_ARGS__);                                            \
    (statuses) = prepare(&waiting, count, handles, statuses, (statuses) == (ignored)); \
    call.rc = lg_native.name(__VA_ARGS__);                                             \
    return finish(&call, &waiting, handles, call.rc == MPI_SUCCESS ? (done) : 0, indices)

int lg_advise_Wait(MPI_Request *handle, MPI_Status *status)
{
    COMPLETE(Wait, LG_CALL_WAIT, 1, handle, status, MPI_STATUS_IGNORE, 1, nullptr, handle, status);
}

int lg_advise_Test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    COMPLETE(Test, LG_CALL_POLL, 1, handle, status, MPI_STATUS_IGNORE, *flag != 0, nullptr, handle,
             flag, status);
}

int lg_advise_Waitall(int count, MPI_Request handles[], MPI_Status statuses[])
{
    COMPLETE(Waitall, LG_CALL_WAIT, count, handles, statuses, MPI_STATUSES_IGNORE, count, nullptr,
             count, handles, statuses);
}

int lg_advise_Testall(int count, MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    COMPLETE(Testall, LG_CALL_POLL, count, handles, statuses, MPI_STATUSES_IGNORE,
             *flag ? count : 0, nullptr, count, handles, flag, statuses);
}

int lg_advise_Waitany(int count, MPI_Request handles[], int *index, MPI_Status *status)
{
    COMPLETE(Waitany, LG_CALL_WAIT, count, handles, status, MPI_STATUS_IGNORE, *index >= 0, index,
             count, handles, index, status);
}

int lg_advise_Testany(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    COMPLETE(Testany, LG_CALL_POLL, count, handles, status, MPI_STATUS_IGNORE, *flag && *index >= 0,
             index, count, handles, index, flag, status);
}

int lg_advise_Waitsome(int count, MPI_Request handles[], int *done, int indices[],
                       MPI_Status statuses[])
{
    COMPLETE(Waitsome, LG_CALL_WAIT, count, handles, statuses, MPI_STATUSES_IGNORE, *done, indices,
             count, handles, done, indices, statuses);
}

int lg_advise_Testsome(int count, MPI_Request handles[], int *done, int indices[],
                       MPI_Status statuses[])
{
    COMPLETE(Testsome, LG_CALL_POLL, count, handles, statuses, MPI_STATUSES_IGNORE, *done, indices,
             count, handles, done, indices, statuses);
}
