/* Requests, messages and records, as a rank starts them. */
#include "client/job.h"
#include "core/progress.h"
#include "core/receive.h"
#include "core/send.h"
#include "core/token.h"

#define CHANNEL_BITS (LG_CHANNELS - 1)

static lg_ref reuse_request(struct lugger *job)
{
    if (!job->is_serial)
        return lg_stack_pop(job->node.heap, &job->rank.state->requests);
    const lg_ref ref = job->spare_request;

    if (ref)
        job->spare_request = ((struct lugger_request *)lg_at(job->node.heap, ref))->next;
    return ref;
}

struct lugger_request *lg_request_new(struct lugger *job)
{
    struct lg_heap *heap = job->node.heap;
    lg_ref ref = reuse_request(job);
    struct lugger_request *request;

    if (lg_unlikely(!ref) && !(ref = lg_heap_alloc(heap, sizeof(*request)))) {
        lg_error_set(lg_last_error(), ENOMEM,
                     "no shared memory is left for a request; wait for some, or raise --heap-size");
        return nullptr;
    }
    request = lg_at(heap, ref);
    lg_store(&request->done, 0);
    request->status = (struct lugger_status){LUGGER_ANY_SOURCE, LUGGER_ANY_TAG, .bytes = 0};
    request->kind = LG_REQUEST_OTHER;
    request->posted = false;
    return request;
}

void lg_request_free(struct lugger *job, struct lugger_request *request)
{
    const lg_ref ref = lg_ref_of(job->node.heap, request);

    if (job->is_serial) {
        request->next = job->spare_request;
        job->spare_request = ref;
    } else {
        lg_stack_push(job->node.heap, &job->rank.state->requests, ref);
    }
}

void lg_request_cancel(struct lugger *job, struct lugger_request *request)
{
    if (request->kind >= LG_REQUEST_COLLECTIVE || lg_job_lock(job) < 0)
        return;
    if (request->kind == LG_REQUEST_SEND)
        lg_send_cancel(&job->rank, request);
    else
        lg_receive_cancel(&job->rank, request);
    lg_job_unlock(job, 0);
    lg_rank_wake(&job->rank);
}

static bool outbox_has_room(void *outbox)
{
    return lg_ring_has_room(outbox);
}

/* This depends on the wire and the far engine only, never on another rank. */
static inline int await_outbox(struct lugger *job)
{
    struct lg_ring *outbox = &job->rank.state->outbox;

    if (lg_unlikely(lg_node_failed(&job->node)))
        return lg_job_failure(job);
    return lg_likely(lg_ring_has_room(outbox)) ? 0 : lg_wait(job, outbox_has_room, outbox);
}

__attribute__((noinline)) static int start_stream(struct lugger *job, const struct lg_send *send,
                                                  struct lugger_request **request)
{
    int rc;

    if (!(*request = lg_request_new(job)))
        return -ENOMEM;
    if ((rc = lg_job_lock(job)) < 0 ||
        (rc = lg_job_unlock(job, lg_send_start(&job->rank, send, *request))) < 0)
        *request = nullptr;
    return rc;
}

/* Copies straight to a posted receive. Returns 1, 0 if there is none, or a failure. */
__attribute__((noinline)) static int send_to_self(struct lugger *job, const struct lg_send *send)
{
    const struct lg_memory *memory = &job->rank.memory;
    struct lugger_request *receive;
    int rc = lg_job_lock(job);

    if (rc < 0)
        return rc;
    receive = lg_receive_claim(&job->rank, &send->key, send->buffer->bytes);
    if (!receive)
        return lg_job_unlock(job, 0);
    /* Under the token, which a thread that fails waits for before it gives the buffer up. */
    if (receive->status.bytes)
        lg_memory_write(memory, &receive->buffer, 0,
                        lg_memory_map(memory, send->buffer->address, send->buffer->bytes),
                        receive->status.bytes);
    lg_request_finish(receive);
    lg_job_unlock(job, 0);
    lg_rank_wake(&job->rank);
    return 1;
}

static inline int start_send(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t to,
                             int32_t tag, unsigned how, struct lugger_request **request)
{
    struct lugger *job = comm->job;
    const struct lg_send send = {{comm->context | (how & CHANNEL_BITS), comm->rank, tag},
                                 buffer,
                                 lg_comm_member(comm, to),
                                 how & LG_SEND_SYNCHRONOUS,
                                 how & LG_SEND_QUIET};
    int rc = await_outbox(job);

    *request = nullptr;
    if (lg_unlikely(rc < 0))
        return rc;
    if (lg_unlikely(send.to == job->rank.id) && !buffer->layout && (rc = send_to_self(job, &send)))
        return rc < 0 ? rc : 0;
    if (lg_unlikely((rc = lg_send_at_once(&job->rank, &send)) < 0))
        return lg_job_failure(job);
    if (!rc)
        return start_stream(job, &send, request);
    if (!send.quiet && !lg_node_has(&job->node, send.to))
        lg_job_note_far_send(job);
    return 0;
}

int lg_isend(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t to, int32_t tag,
             unsigned how, struct lugger_request **request)
{
    int rc = start_send(comm, buffer, to, tag, how, request);

    if (!rc && !(how & LG_SEND_QUIET) && buffer->bytes > LG_LONG_TASK_BYTES)
        lg_session_overlap(comm->job, buffer->bytes, lg_comm_is_near(comm, to));
    return rc;
}

int lg_send(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t to, int32_t tag,
            unsigned how)
{
    struct lugger_request *request;
    int rc = start_send(comm, buffer, to, tag, how, &request);

    if (lg_likely(!request))
        return rc;
    if (!(how & LG_SEND_SYNCHRONOUS))
        rc = lg_send_while_quick(comm->job, request);
    if (!rc && !lg_request_done(request))
        rc = lg_wait_request(comm->job, request);
    if (!rc)
        lg_request_free(comm->job, request);
    return rc;
}

static inline int start_receive(struct lugger *job, const struct lg_buffer *buffer,
                                const struct lg_key *key, lg_ref message,
                                struct lugger_request **out)
{
    struct lugger_request *request = lg_request_new(job);
    int rc;

    *out = nullptr;
    if (lg_unlikely(!request))
        return -ENOMEM;
    request->kind = LG_REQUEST_RECEIVE;
    request->buffer = *buffer;
    request->key = *key;
    if ((rc = lg_job_lock(job)) < 0 ||
        (rc = lg_job_unlock(job, message ? lg_receive_taken(&job->rank, request, message)
                                         : lg_receive_post(&job->rank, request))) < 0)
        return rc;
    *out = request;
    return 0;
}

int lg_irecv(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t from, int32_t tag,
             enum lg_channel channel, struct lugger_request **request)
{
    return start_receive(comm->job, buffer, &(struct lg_key){comm->context | channel, from, tag}, 0,
                         request);
}

int lg_imrecv(struct lugger *job, const struct lg_buffer *buffer, lg_ref message,
              struct lugger_request **request)
{
    return start_receive(job, buffer, &(struct lg_key){}, message, request);
}

int lg_status_report(const struct lugger_status *status)
{
    if (lg_likely(!status->error))
        return 0;
    if (status->error == -EMSGSIZE)
        return lg_fail(lg_last_error(), EMSGSIZE,
                       "the message from rank %d with tag %d is longer than the receive buffer of "
                       "%llu bytes; probe for its length first",
                       status->source, status->tag, (unsigned long long)status->bytes);
    if (status->error == -ERANGE)
        return lg_fail(lg_last_error(), ERANGE,
                       "the access lies outside the window's attached memory");
    return lg_fail(lg_last_error(), -status->error,
                   "the operation's buffer is not accessible memory; keep it until the wait");
}

int lg_recv(const struct lg_comm *comm, const struct lg_buffer *buffer, int32_t from, int32_t tag,
            enum lg_channel channel, struct lugger_status *status)
{
    struct lugger_request *request;
    int rc = lg_irecv(comm, buffer, from, tag, channel, &request);

    if (lg_unlikely(rc < 0 || (rc = lg_wait_request(comm->job, request)) < 0))
        return rc;
    if (status)
        *status = request->status;
    rc = lg_status_report(&request->status);
    lg_request_free(comm->job, request);
    return rc;
}

struct lookout {
    const struct lg_matcher *matcher;
    uint64_t seen;
};

static bool message_has_come(void *arg)
{
    const struct lookout *lookout = arg;

    return lg_load(&lookout->matcher->unexpected_ever) != lookout->seen;
}

int lg_probe(const struct lg_comm *comm, int32_t from, int32_t tag, bool block,
             struct lugger_status *status, lg_ref *message)
{
    struct lugger *job = comm->job;
    struct lookout lookout = {&job->rank.state->matcher, 0};
    int rc = lg_poll(job), found;

    if (rc < 0 || (!block && !lg_load(&lookout.matcher->unexpected_count)))
        return rc;
    do {
        if ((rc = lg_job_lock(job)) < 0)
            return rc;
        lookout.seen = lg_load(&lookout.matcher->unexpected_ever);
        found = lg_receive_probe(&job->rank, &(struct lg_key){comm->context, from, tag}, status,
                                 message);
        if ((rc = lg_job_unlock(job, found)) < 0)
            return rc;
    } while (!found && block && (rc = lg_wait(job, message_has_come, &lookout)) == 0);
    return rc < 0 ? rc : found;
}

void *lg_session_begin(struct lugger *job, uint32_t to, enum lg_record_type type, uint32_t bytes,
                       struct lg_draft *draft)
{
    struct lg_record head = {.bytes = bytes, .type = type, .to = to, .from = job->rank.id};
    void *record;

    if (await_outbox(job) < 0)
        return nullptr;
    if (!(record = lg_post_begin(&job->node, &job->rank.state->outbox, head, draft)))
        lg_job_failure(job);
    return record;
}

void lg_session_commit(struct lugger *job, struct lg_draft *draft, bool quiet)
{
    lg_post_commit(&job->node, draft, quiet);
}
