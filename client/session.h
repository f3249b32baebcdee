/* A rank's side of a job, as the public API and the MPI layer use it.
 *
 * All of it is thread-safe, unless the job is serial. Arguments are not checked here. A function
 * that fails leaves its message in lg_last_error(); once the job has failed, that is -ECONNABORTED.
 */
#pragma once

#include "core/error.h"
#include "core/post.h"
#include "core/settings.h"

/* An ordered group of ranks. Its owner fills it in and keeps it while operations use it. */
struct lg_comm {
    struct lugger *job;
    uint64_t context; /* The same on all members, never reused, and a multiple of LG_CHANNELS. */
    int32_t rank, size;
    const uint32_t *members;  /* Their ranks in the job, or nullptr if those are the same. */
    struct lg_member *member; /* Starts as nullptr. See client/collective.h. */
};

static inline uint32_t lg_comm_member(const struct lg_comm *comm, int32_t rank)
{
    return comm->members ? comm->members[rank] : (uint32_t)rank;
}

struct lg_error *lg_last_error(void); /* This thread's. */

/* Start and end (start.c). */

struct lg_start {
    int32_t rank, size;
    lugger_allgather_fn allgather;
    void *arg;
    /* A reason why this rank cannot take part, or nullptr. Then no rank starts. */
    const struct lg_error *veto;
    bool is_serial; /* No two threads will call at once. */
};

/* Succeeds on all ranks or on none, and then all have the same message. Afterwards `settings`
 * holds rank 0's values of those that ranks must agree on, `native` among them. */
int lg_session_start(const struct lg_start *start, struct lg_settings *settings,
                     struct lugger **job);
int lg_session_end(struct lugger *job); /* Frees `job` whatever it returns. */

struct lg_comm *lg_session_world(struct lugger *job);     /* Has context 0. */
struct lg_comm *lg_session_own_world(struct lugger *job); /* For lugger's own collectives. */
bool lg_session_is_crowded(const struct lugger *job);     /* The node has more ranks than CPUs. */
struct lg_heap *lg_session_heap(struct lugger *job);
struct lg_rank *lg_session_rank(struct lugger *job); /* See core/node.h. */

/* Whether a member is on this rank's node. */
static inline bool lg_comm_is_near(const struct lg_comm *comm, int32_t rank)
{
    return lg_node_has(lg_session_rank(comm->job)->node, lg_comm_member(comm, rank));
}

/* Whether lugger_alloc() gave this memory. */
bool lg_session_owns(struct lugger *job, const void *memory);

/* Waiting (wait.c). */

/* Reads state and changes none: any thread of the rank may evaluate it, at any time. Whoever makes
 * it true from outside lg_wait() or lg_poll() calls lg_rank_wake(). */
typedef bool lg_condition(void *arg);

/* Makes progress, hands over the core or sleeps, until the condition holds or the job fails. */
int lg_wait(struct lugger *job, lg_condition *condition, void *arg);
int lg_wait_request(struct lugger *job, struct lugger_request *request);

/* Does the work that is there, within a bound, and waits for none. */
int lg_poll(struct lugger *job);

/* Reports a test or probe that found nothing. Many in quick succession count as waiting. */
void lg_poll_missed(struct lugger *job);

/* `tend` keeps another library moving. A waiting thread calls it now and then, holding nothing. It
 * returns true while that library has operations pending, which keeps sleeps short. It may also
 * change what its own thread's condition reads. */
void lg_session_set_tender(struct lugger *job, bool (*tend)(void *arg), void *arg);

/* Requests and messages (messages.c). Wildcards are LUGGER_ANY_SOURCE and LUGGER_ANY_TAG. */

struct lugger_request *lg_request_new(struct lugger *job); /* LG_REQUEST_OTHER, or nullptr. */
void lg_request_free(struct lugger *job, struct lugger_request *request); /* Once it is done. */
void lg_request_cancel(struct lugger *job, struct lugger_request *request);

/* Returns the error of a finished operation, and leaves its message. */
int lg_status_report(const struct lugger_status *status);

enum lg_send_flag {
    LG_SEND_SYNCHRONOUS = 4, /* Finishes only once it is matched. */
    LG_SEND_QUIET = 8 /* The engine may not hear of it until lg_wait() or lg_session_flush(). */
};

/* `how` is an enum lg_channel, with enum lg_send_flag bits. A send that finishes at once sets
 * *request to nullptr. */
int lg_isend(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t to, int32_t tag,
             unsigned how, struct lugger_request **request);
int lg_irecv(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t from, int32_t tag,
             enum lg_channel channel, struct lugger_request **request);

/* A large standard send returns early, within the memory budget, if its data moves slowly. */
int lg_send(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t to, int32_t tag,
            unsigned how);

/* Frees the buffer of a standard send, whatever its receiver does. What has not gone by the time
 * that lg_send() would give it moves to `room`, which holds the whole message until it is done. */
int lg_send_release(struct lugger *job, struct lugger_request *request, void *room);

/* Returns status->error: -EMSGSIZE for a truncated message. */
int lg_recv(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t from, int32_t tag,
            enum lg_channel channel, struct lugger_status *status);

/* Returns 1 if there is such a message, and 0 if there is none and `block` is false. With
 * `message` not nullptr it takes the message out of matching, for lg_imrecv(). */
int lg_probe(const struct lg_comm *comm, int32_t from, int32_t tag, bool block,
             struct lugger_status *status, lg_ref *message);
int lg_imrecv(struct lugger *job, const struct lg_buffer *buffer, lg_ref message,
              struct lugger_request **request);

/* Records for engines (messages.c). `bytes` and the result cover the header too. The caller fills
 * in what follows it, may set draft->head.op and .flags, and commits at
 * once: until then, this rank's later records wait behind it. Records from one rank to one node
 * keep their order. Begin waits while the outbox is full, and returns nullptr if the job has
 * failed.
 */
void *lg_session_begin(struct lugger *job, uint32_t to, enum lg_record_type type, uint32_t bytes,
                       struct lg_draft *draft);
/* With `quiet`, the engine may not hear of it until the next lg_wait() or lg_session_flush(). */
void lg_session_commit(struct lugger *job, struct lg_draft *draft, bool quiet);
bool lg_session_flush(struct lugger *job); /* Returns whether the outbox held anything. */

/* Sharing a core with the engine (hand_over.c). */

/* For a rank that is unlikely to send more or wait soon. An engine that has yielded the core to it
 * gets to send what is in the outbox now, and not at the end of the rank's time slice. */
void lg_session_give_way(struct lugger *job);

/* As lg_session_flush(), at the end of a call. A thread that tends to compute next gives way. */
void lg_session_send_off(struct lugger *job);

/* For a rank that will not wait soon, though other nodes may need its engine meanwhile. An engine
 * that has yielded the core to it goes to sleep, so that they can wake it. */
void lg_session_leave(struct lugger *job);

/* For a rank that has given the engine a long task and may now compute. An engine that shares its
 * core starts at once, and not at the end of the rank's time slice. It may cost a system call. */
void lg_session_hand_over(struct lugger *job);

/* After a nonblocking call has started a transfer, which `is_near` if it stays within the node.
 * Hands it over if that pays, which it never does up to LG_LONG_TASK_BYTES. */
void lg_session_overlap(struct lugger *job, uint64_t bytes, bool is_near);
#define LG_LONG_TASK_BYTES (256 * LG_KIB)
