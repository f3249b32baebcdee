/* The state of the MPI layer, the way to the native library, and errors.
 *
 * Call a function that functions.h lists as lg_pmpi.Name(): its PMPI_ name leads back to the
 * wrapper. Call any other by its PMPI_ name, provided that every supported library has it.
 *
 * Functions of the layer return MPI_SUCCESS or an MPI error class. Only a wrapper raises it, as its
 * last step, since the handler may not return. */
#pragma once

#include "client/mpi/abi.h"
#include "client/mpi/functions.h"
#include "client/mpi/report.h"
#include "client/session.h"

#include <pthread.h>

#if LG_MPI_LARGE
#define LG_MPI_OWN_FUNCTIONS(X) LG_MPI_FUNCTIONS(X)
#else
#define LG_MPI_OMIT(name)
#define LG_MPI_OWN_FUNCTIONS(X) LG_MPI_FUNCTIONS_BY_ABI(X, LG_MPI_OMIT)
#endif

#define LG_MPI_DECLARE_WRAPPER(name) typeof(PMPI_##name) lg_MPI_##name;
LG_MPI_OWN_FUNCTIONS(LG_MPI_DECLARE_WRAPPER)

/* nullptr where the library lacks a function. Its wrapper is then never called. */
#define LG_MPI_DECLARE_NATIVE(name) typeof(PMPI_##name) *(name);
extern struct lg_pmpi {
    LG_MPI_OWN_FUNCTIONS(LG_MPI_DECLARE_NATIVE)
} lg_pmpi;

void *lg_mpi_find(const char *symbol); /* Any other symbol of the library, or nullptr. */

/* Only MPI_Init() and MPI_Finalize() write this. */
extern struct lg_mpi {
    struct lugger *job; /* nullptr while everything is native. */
    struct lg_heap *heap;
    bool threaded; /* MPI_THREAD_MULTIPLE */
    int tag_most;
    int rank, size;      /* In MPI_COMM_WORLD. */
    bool is_open_mpi_5;  /* Or later. Its Fortran bindings write into some requests. */
    _Atomic int windows; /* Carried ones. */
    MPI_Comm quiet;      /* A native copy of MPI_COMM_SELF that returns its errors. */
    struct lg_settings settings;
} lg_mpi;

/* Threads. These cost nothing below MPI_THREAD_MULTIPLE. Never call the native library under a
 * lock: it calls back into the layer while it holds its own. */

static inline void lg_mpi_lock(pthread_mutex_t *mutex)
{
    if (lg_mpi.threaded)
        pthread_mutex_lock(mutex);
}

static inline void lg_mpi_unlock(pthread_mutex_t *mutex)
{
    if (lg_mpi.threaded)
        pthread_mutex_unlock(mutex);
}

/* Returns the new value. */
static inline uint64_t lg_mpi_add(uint64_t *counter, int64_t amount)
{
    /* M1, pairs with itself: whoever drops the last reference sees every other holder's work. */
    if (lg_mpi.threaded)
        return __atomic_add_fetch(counter, (uint64_t)amount, __ATOMIC_ACQ_REL);
    return *counter += (uint64_t)amount;
}

/* Nesting. Above 0 while this thread is in a native call that makes communicators for its own use,
 * such as MPI_File_open(). Those stay native, and so does all that the library does on them. Calls
 * on other communicators need no guard, which lets the program's callbacks reach lugger. */
extern thread_local int lg_mpi_depth;

#define LG_MPI_NESTED(call)            \
    ({                                 \
        lg_mpi_depth++;                \
        const int nested_rc_ = (call); \
        lg_mpi_depth--;                \
        nested_rc_;                    \
    })

/* The native side (native.c). */

static inline bool lg_mpi_carries(enum lg_kind kind)
{
    return !(lg_mpi.settings.native & 1U << kind);
}

/* Notes that the library has communicated. Waits then tend it closely for a while. */
void lg_mpi_native_used(void);

/* Does that, and stands for lg_mpi_count(), when a call goes to the library. */
void lg_mpi_count_native(enum lg_kind kind, enum lg_route reason);

/* Takes and returns the result of a native call that started a request. Waits tend the library
 * closely until a wait or test has completed it. */
int lg_mpi_native_request(int rc);
void lg_mpi_native_completed(int requests);

/* Adds 1 for a new native window and -1 for a freed one: others may wait for this rank's library.
 */
void lg_mpi_native_windows(int change);

void lg_mpi_count_native_on(MPI_Comm comm, enum lg_kind kind); /* Finds the reason itself. */

void lg_mpi_native_start(void);
void lg_mpi_native_end(void);

/* For a test or probe that found nothing. */
void lg_mpi_missed(void);

/* Errors (error.c). */

/* Returns `error_class`, and keeps the words for the case that the handler ends the job. */
int lg_mpi_error(int error_class, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* The class for a negative errno value from session.h. A failed job is reported here, once. */
int lg_mpi_failure(int rc) __attribute__((cold));

static inline int lg_mpi_result(int rc)
{
    return lg_likely(rc >= 0) ? MPI_SUCCESS : lg_mpi_failure(rc);
}

/* Prints those words if `handler` ends the job, and frees `handler`. */
void lg_mpi_explain(MPI_Errhandler handler);

/* Calls the handler of `comm`, and returns `error_class`. See also lg_mpi_raise() in comm.h. */
int lg_mpi_raise_on(MPI_Comm comm, int error_class) __attribute__((cold));

/* Prints one line and ends the job, where going on would leave the ranks in disagreement. */
[[noreturn]] void lg_mpi_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));
