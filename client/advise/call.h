/* The account of one wrapped call. A wrapper goes through these steps:
 *
 *     LG_CALL(Name, kind, arguments)   times the native call, or returns if it is not recorded
 *     ...                              describes its operations, which may take other MPI calls
 *     lg_call_settle()                 takes the lock, under which MPI is not called
 *     lg_call_start(), lg_call_complete()
 *     return lg_call_end()
 *
 * Arguments are looked at only once the library has accepted them. */
#pragma once

#include "client/advise/functions.h"
#include "client/advise/operation.h"

#define LG_ADVISE_OMIT(name)
#if LG_MPI_LARGE
#define LG_ADVISE_OWN_FUNCTIONS(X) LG_ADVISE_FUNCTIONS(X)
#else
#define LG_ADVISE_OWN_FUNCTIONS(X) LG_ADVISE_FUNCTIONS_BY_ABI(X, LG_ADVISE_OMIT)
#endif

#define LG_ADVISE_DECLARE_WRAPPER(name) typeof(PMPI_##name) lg_advise_##name;
LG_ADVISE_OWN_FUNCTIONS(LG_ADVISE_DECLARE_WRAPPER)

#define LG_ADVISE_DECLARE_NATIVE(name) typeof(PMPI_##name) *(name);
extern struct lg_native_mpi {
    LG_ADVISE_OWN_FUNCTIONS(LG_ADVISE_DECLARE_NATIVE)
} lg_native;

struct lg_call {
    struct lg_site *site;
    int rc;
    bool is_timed;     /* Else its times come from the coarse clock. */
    bool is_counted;   /* MPI_Pcontrol() has not turned the profile off. */
    size_t operations; /* How many it completes at most. */
    uint64_t begin_ns, end_ns, work_ns, held_ns;
    uint64_t bytes;
    uint64_t largest_bytes, covered_ns; /* Of the largest operation that it completed. */
};

/* False outside MPI_Init() and MPI_Finalize(), and for a call that the library itself makes. */
bool lg_call_begin(struct lg_call *call, const char *function, enum lg_call_kind kind,
                   const void *return_address, const void *frame);

/* Declares `call`. Only in the body of a wrapper. */
#define LG_CALL_BEGIN(name, kind, ...)                                                          \
    struct lg_call call;                                                                        \
    if (!lg_call_begin(&call, #name, kind, __builtin_return_address(0), __builtin_dwarf_cfa())) \
    return lg_native.name(__VA_ARGS__)

#define LG_CALL(name, kind, ...)            \
    LG_CALL_BEGIN(name, kind, __VA_ARGS__); \
    call.rc = lg_native.name(__VA_ARGS__);  \
    if (call.rc != MPI_SUCCESS)             \
    return lg_call_simple(&call, nullptr, 0)

void lg_call_settle(struct lg_call *call);
void lg_call_start(struct lg_call *call, struct lg_operation *operation);
/* `status` is needed for a receive only. */
void lg_call_complete(struct lg_call *call, struct lg_operation *operation,
                      const MPI_Status *status);
int lg_call_end(struct lg_call *call); /* Returns call->rc. */

/* All steps from lg_call_settle() on, for a blocking call. A receive comes last. */
int lg_call_blocking(struct lg_call *call, struct lg_operation *operations, size_t count,
                     const MPI_Status *status);

/* The same for a call that completes nothing. */
int lg_call_simple(struct lg_call *call, const struct lg_area *area, enum lg_direction direction);

/* And for one that made a request (requests.c). */
int lg_call_nonblocking(struct lg_call *call, const struct lg_operation *operation,
                        MPI_Request request, bool is_persistent);

void lg_calls_start(bool threaded);
void lg_calls_pause(bool paused);
void lg_calls_end(struct lg_profile_rank *rank); /* Sets its times, on this rank's clock. */
