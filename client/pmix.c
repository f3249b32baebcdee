#include "client/pmix.h"

#include "core/base.h"

#include <dlfcn.h>
#include <pmix.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SONAME "libpmix.so.2"
#define REMEDY                                                                                     \
    "start the program with Open MPI's mpirun or with 'srun --mpi=pmix'; under another launcher, " \
    "use lugger_init_with()"

/* Only what PMIx 3 has too. The header's macros are avoided, since they call newer functions. */
struct library {
    typeof(PMIx_Init) *Init;
    typeof(PMIx_Finalize) *Finalize;
    typeof(PMIx_Put) *Put;
    typeof(PMIx_Commit) *Commit;
    typeof(PMIx_Fence_nb) *Fence_nb;
    typeof(PMIx_Get) *Get;
    typeof(PMIx_Error_string) *Error_string;
};

struct lg_pmix {
    struct library call;
    pmix_proc_t self, everyone;
    uint32_t size;
    uint64_t timeout_ns;

    /* A fence that was given up may still end, so what it uses must then stay. */
    bool fence_pending;
    pmix_info_t collect;
    pmix_status_t fence_status; /* Written by PMIx's thread before it posts `fence_done`. */
    sem_t fence_done;
};

/* Numbers the keys, across connections too: PMIx 5 keeps the first value that a key was given. */
static _Atomic uint64_t exchanges;

/* The library stays loaded for good, as it leaves thread-specific data and exit handlers behind. */
static int load_library(struct library *call, struct lg_error *err)
{
    void *library = RTLD_DEFAULT;

    if (!dlsym(RTLD_DEFAULT, "PMIx_Init")) {
        library = dlopen(SONAME, RTLD_NOW);
        if (!library)
            library = dlopen(LG_PMIX_LIBDIR "/" SONAME, RTLD_NOW);
        if (!library)
            return lg_fail(err, ENODEV, "cannot load PMIx (%s); add its folder to LD_LIBRARY_PATH",
                           dlerror());
    }
#define FIND(name) (call->name = (typeof(call->name))dlsym(library, "PMIx_" #name))
    if (FIND(Init) && FIND(Finalize) && FIND(Put) && FIND(Commit) && FIND(Fence_nb) && FIND(Get) &&
        FIND(Error_string))
        return 0;
#undef FIND
    return lg_fail(err, ENODEV, "this PMIx is too old (%s); use version 3 or later", dlerror());
}

static void free_value(pmix_value_t *value)
{
    if (value && value->type == PMIX_BYTE_OBJECT)
        free(value->data.bo.bytes);
    free(value);
}

static int join(struct lg_pmix *pmix, struct lg_error *err)
{
    pmix_status_t status = pmix->call.Init(&pmix->self, nullptr, 0);
    pmix_value_t *size = nullptr;

    /* Without a server the library may start all the same, as a job of one process. */
    if (status == PMIX_SUCCESS && strncmp(pmix->self.nspace, "singleton.", 10) == 0)
        status = PMIX_ERR_UNREACH;
    /* No PMIx_Finalize() here: in 4.2 it crashes after a start that found its server gone. */
    if (status != PMIX_SUCCESS)
        return lg_fail(err, ENODEV, "no PMIx server answers (%s); " REMEDY,
                       pmix->call.Error_string(status));
    pmix->everyone = pmix->self;
    pmix->everyone.rank = PMIX_RANK_WILDCARD;
    status = pmix->call.Get(&pmix->everyone, PMIX_JOB_SIZE, nullptr, 0, &size);
    if (status == PMIX_SUCCESS && size->type == PMIX_UINT32)
        pmix->size = size->data.uint32;
    free_value(size);
    if (pmix->self.rank < pmix->size && pmix->size <= INT32_MAX)
        return 0;
    lg_error_set(err, ENODEV, "the PMIx server does not tell the size of the job (%s); " REMEDY,
                 pmix->call.Error_string(status));
    pmix->call.Finalize(nullptr, 0);
    return lg_error_result(err);
}

int lg_pmix_open(struct lg_pmix **out, int32_t *rank, int32_t *size, uint64_t timeout_ns,
                 struct lg_error *err)
{
    struct lg_pmix *pmix;

    if (!getenv("PMIX_NAMESPACE") || !getenv("PMIX_RANK"))
        return lg_fail(err, ENODEV, "there is no PMIx server; " REMEDY);
    pmix = calloc(1, sizeof(*pmix));
    if (!pmix)
        return lg_fail(err, ENOMEM, "out of memory for the PMIx connection");
    if (load_library(&pmix->call, err) < 0 || join(pmix, err) < 0) {
        free(pmix);
        return lg_error_result(err);
    }
    pmix->timeout_ns = timeout_ns;
    pmix->collect =
        (pmix_info_t){.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    sem_init(&pmix->fence_done, 0, 0);
    *out = pmix;
    *rank = (int32_t)pmix->self.rank;
    *size = (int32_t)pmix->size;
    return 0;
}

static void end_fence(pmix_status_t status, void *arg)
{
    struct lg_pmix *pmix = arg;

    pmix->fence_status = status;
    sem_post(&pmix->fence_done);
}

/* The deadline is kept here, because a server need not honour PMIX_TIMEOUT. */
static int fence(struct lg_pmix *pmix)
{
    const pmix_status_t status =
        pmix->call.Fence_nb(&pmix->everyone, 1, &pmix->collect, 1, end_fence, pmix);
    struct timespec deadline;
    uint64_t ns;

    if (status != PMIX_SUCCESS)
        return status == PMIX_OPERATION_SUCCEEDED ? 0 : -ECONNABORTED;
    clock_gettime(CLOCK_REALTIME, &deadline);
    ns = (uint64_t)deadline.tv_nsec + pmix->timeout_ns % LG_NS_PER_S;
    deadline.tv_sec += (time_t)(pmix->timeout_ns / LG_NS_PER_S + ns / LG_NS_PER_S);
    deadline.tv_nsec = (long)(ns % LG_NS_PER_S);
    while (sem_timedwait(&pmix->fence_done, &deadline) < 0) {
        if (errno != EINTR) {
            pmix->fence_pending = true;
            return -ETIMEDOUT;
        }
    }
    return pmix->fence_status == PMIX_SUCCESS ? 0 : -ECONNABORTED;
}

static int get_part(struct lg_pmix *pmix, uint32_t rank, const char *key, void *part,
                    uint64_t bytes)
{
    const pmix_info_t timeout = {
        .key = PMIX_TIMEOUT,
        .value = {.type = PMIX_INT,
                  .data.integer = (int)lg_min(pmix->timeout_ns / LG_NS_PER_S + 1, INT32_MAX)}};
    pmix_proc_t owner = pmix->self;
    pmix_value_t *value = nullptr;
    int rc = 0;

    owner.rank = rank;
    if (pmix->call.Get(&owner, key, &timeout, 1, &value) != PMIX_SUCCESS)
        rc = -ECONNABORTED;
    else if (value->type != PMIX_BYTE_OBJECT || value->data.bo.size != bytes)
        rc = -EPROTO;
    else
        memcpy(part, value->data.bo.bytes, bytes);
    free_value(value);
    return rc;
}

int32_t lg_pmix_allgather(const void *mine, void *all, uint64_t bytes, void *arg)
{
    struct lg_pmix *pmix = arg;
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)mine, bytes}};
    pmix_key_t key;
    int rc;

    if (pmix->fence_pending)
        return -ETIMEDOUT;
    if (bytes == 0)
        return fence(pmix);
    snprintf(key, sizeof(key), "lugger.%llu",
             (unsigned long long)atomic_fetch_add_explicit(&exchanges, 1, memory_order_relaxed));
    if (pmix->call.Put(PMIX_GLOBAL, key, &value) != PMIX_SUCCESS ||
        pmix->call.Commit() != PMIX_SUCCESS)
        return -ECONNABORTED;
    rc = fence(pmix);
    for (uint32_t rank = 0; rank < pmix->size && rc == 0; rank++)
        rc = get_part(pmix, rank, key, (char *)all + rank * bytes, bytes);
    return rc;
}

void lg_pmix_close(struct lg_pmix *pmix)
{
    if (!pmix)
        return;
    pmix->call.Finalize(nullptr, 0);
    if (pmix->fence_pending)
        return;
    sem_destroy(&pmix->fence_done);
    free(pmix);
}
