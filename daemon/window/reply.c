/* Puts a reply where the origin expects it. */
#include "core/request.h"
#include "daemon/window/order.h"

#include <string.h>

static struct lg_window_receipts *find_receipts(struct lg_heap *heap,
                                                const struct lg_window_reply *reply)
{
    struct lg_window_receipts *receipts = lg_at(heap, reply->receipts);

    return lg_heap_holds(heap, reply->receipts, sizeof(*receipts)) && reply->context &&
                   receipts->context == reply->context && receipts->origin == reply->head.to &&
                   receipts->target == reply->head.from
               ? receipts
               : nullptr;
}

/* Gives a copy of the answer, if the reply is the one that it waits for. */
static bool read_answer(struct lg_heap *heap, const struct lg_window_reply *reply, uint64_t number,
                        struct lg_window_answer *answer)
{
    if (!lg_heap_holds(heap, reply->answer, sizeof(*answer)))
        return false;
    memcpy(answer, lg_at(heap, reply->answer), sizeof(*answer));
    return answer->receipts == reply->receipts && answer->number == number &&
           answer->bytes == reply->head.bytes - sizeof(*reply) &&
           (!answer->staged ||
            lg_heap_holds(heap, reply->answer, sizeof(*answer) + answer->bytes)) &&
           (!answer->request ||
            lg_heap_holds(heap, answer->request, sizeof(struct lugger_request)));
}

static void note_fault(struct lg_window_receipts *receipts, int fault)
{
    int32_t none = 0;

    if (fault)
        atomic_compare_exchange_strong_explicit(&receipts->fault, &none, fault,
                                                memory_order_relaxed, memory_order_relaxed);
}

int lg_reply_handle(struct lg_engine *engine, const struct lg_parcel *parcel, struct lg_error *err)
{
    struct lg_heap *heap = engine->node->heap;
    struct lg_rank *origin = lg_engine_rank(engine, parcel->head.to);
    struct lg_window_receipts *receipts;
    struct lg_window_answer answer;
    struct lg_window_reply reply;

    if (parcel->head.bytes < sizeof(reply))
        return lg_window_malformed(&parcel->head, err);
    memcpy(&reply, parcel->record, sizeof(reply));
    reply.head = parcel->head;
    if (reply.error > 0 || reply.error < -EHWPOISON || !(receipts = find_receipts(heap, &reply)))
        return lg_window_malformed(&parcel->head, err);
    if (!reply.answer) {
        note_fault(receipts, reply.error);
        return 0;
    }
    if (!read_answer(heap, &reply, lg_load(&receipts->answered), &answer))
        return lg_window_malformed(&parcel->head, err);

    struct lg_window_answer *shared = lg_at(heap, reply.answer);
    const void *data = (const char *)parcel->record + sizeof(reply);
    int fault = reply.error;

    if (fault)
        shared->failed = true;
    else if (answer.staged)
        memcpy(shared->data, data, answer.bytes);
    else if (answer.bytes)
        fault = lg_memory_write(&origin->memory, &answer.result, answer.skip, data, answer.bytes);
    if (!answer.request)
        note_fault(receipts, fault);
    /* A1, pairs with A2 in client/window/answers.c: the result or the fault comes first. */
    atomic_store_explicit(&receipts->answered, answer.number + 1, memory_order_release);
    if (answer.request) {
        struct lugger_request *request = lg_at(heap, answer.request);

        request->status.error = fault && fault != -ERANGE ? -EFAULT : fault;
        lg_request_finish(request);
    }
    lg_rank_wake(origin);
    return 0;
}
