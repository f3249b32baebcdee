/* Turns operations on a far target into orders for its engine. */
#include "client/window/state.h"

#include <string.h>

/* Up to this size, an operation waits for company: the engine hears of it at the next flush. */
#define LAZY_BYTES (8 * LG_KIB)

/* Up to this size, copying a result twice costs less than the engine's system call. */
#define STAGED_BYTES (16 * LG_KIB)

#define LISTED_BLOCKS 256

/* A target's engine keeps the orders that it cannot carry out yet, so past these an origin waits:
 * the first while it does not know that it has the lock. */
#define UNGRANTED_BACKLOG_BYTES (256 * LG_KIB)
#define BACKLOG_BYTES (64 * LG_MIB)

/* What one order carries. */
struct piece {
    struct lg_window_action action;
    unsigned steps;
    uint64_t offset, skip;
    uint32_t bytes;
    const void *layout;
    uint32_t layout_bytes;
    bool lists_blocks;
    const struct lg_buffer *input;
    uint64_t input_skip;
    struct lg_window_answer *answer;
    bool urgent;
};

/* An operation on its way into pieces. */
struct cutter {
    const struct lg_access *access;
    struct lg_window_action action;
    uint64_t offset, done;
    struct lg_buffer result; /* With our own copy of its layout. */
    bool staged;
    struct lugger_request *request;
};

/* Under the mutex. It takes over the piece's answer if it succeeds. */
static int send_piece(struct lugger_window *window, struct lg_target *target,
                      const struct piece *piece)
{
    const uint32_t layout_bytes = piece->layout_bytes;
    const uint32_t input_bytes = lg_window_input_bytes(piece->action, piece->bytes);
    const uint32_t bytes = sizeof(struct lg_window_order) + layout_bytes + input_bytes;
    struct lg_window_answer *answer = piece->answer;
    unsigned steps = piece->steps;
    struct lg_draft draft;
    struct lg_window_order *order = lg_session_begin(window->comm.job, target->receipts->target,
                                                     LG_RECORD_WINDOW, bytes, &draft);

    if (!order)
        return -ECONNABORTED;
    if (lg_load(&target->hold) == LG_HOLD_UNSENT && !(steps & LG_STEP_DESCRIBE)) {
        steps |= LG_STEP_LOCK;
        target->granted_by = target->asked + 1;
        lg_target_set_hold(target, LG_HOLD_LOCKED);
    }
    draft.head.op = LG_WINDOW_ORDER;
    order->context = window->comm.context;
    order->offset = piece->offset;
    order->skip = piece->skip;
    order->bytes = piece->bytes;
    order->layout_bytes = layout_bytes;
    order->receipts = lg_ref_of(window->heap, target->receipts);
    order->answer = answer ? lg_ref_of(window->heap, answer) : 0;
    order->action = piece->action;
    order->steps = steps;
    order->lock = target->lock;
    order->lists_blocks = piece->lists_blocks;
    if (layout_bytes)
        memcpy(order + 1, piece->layout, layout_bytes);
    if (input_bytes)
        lg_memory_read(&window->comm.job->rank.memory, piece->input, piece->input_skip,
                       (char *)(order + 1) + layout_bytes, input_bytes);
    if (answer)
        lg_answer_expect(window, target, answer);
    target->trailing = !answer;
    target->unconfirmed = !answer && (target->unconfirmed || piece->bytes);
    target->backlog_bytes += bytes + (answer && answer->staged ? answer->bytes : 0);
    if (answer || piece->bytes)
        lg_target_mark_busy(window, target);
    lg_session_commit(window->comm.job, &draft, !piece->urgent);
    return 0;
}

int lg_far_step(struct lugger_window *window, struct lg_target *target, unsigned steps,
                bool confirms)
{
    struct piece piece = {.steps = steps};

    if (confirms && !(piece.answer = lg_answer_new(window, 0, false)))
        return lg_window_no_memory();
    return send_piece(window, target, &piece);
}

int lg_far_describe(struct lugger_window *window, struct lg_target *target)
{
    struct lg_window_shape shape;
    struct piece piece = {.steps = LG_STEP_DESCRIBE,
                          .answer = lg_answer_new(window, sizeof(shape), true)};

    if (!piece.answer)
        return lg_window_no_memory();
    piece.answer->result = lg_contiguous(&shape, sizeof(shape));
    pthread_mutex_lock(&window->mutex);

    int rc = send_piece(window, target, &piece);

    pthread_mutex_unlock(&window->mutex);
    if (rc || (rc = lg_answers_settle(window, target, LG_SETTLE_RESULTS)))
        return rc;
    lg_store(&target->unit, shape.unit);
    atomic_store_explicit(&target->bytes, shape.bytes,
                          memory_order_release); /* P5, pairs with P6 */
    return 0;
}

/* Lists the piece's first blocks in place of its long layout, and shortens it to them. */
static void list_blocks(struct piece *piece, struct lg_order_block *blocks)
{
    const struct lg_layout *layout = piece->layout;
    size_t most = lg_window_cut(piece->action, piece->bytes, LG_PAYLOAD_MOST / 2), done = 0,
           count = 0;
    struct iovec found[LISTED_BLOCKS];
    uint64_t first = 0;

    while (done < most && count < LG_ORDER_BLOCKS_MOST) {
        size_t listed = lg_min(LISTED_BLOCKS, LG_ORDER_BLOCKS_MOST - count);

        lg_layout_list(layout, 0, piece->skip + done, most - done, found, &listed);
        if (!count)
            first = (uintptr_t)found[0].iov_base;
        for (size_t i = 0; i < listed && done < most; i++) {
            const int64_t offset = (int64_t)((uintptr_t)found[i].iov_base - first);

            if (offset != (int32_t)offset) {
                most = done;
            } else {
                blocks[count++] = (struct lg_order_block){(int32_t)offset, found[i].iov_len};
                done += found[i].iov_len;
            }
        }
    }
    /* A pair type's element has two blocks, and the list may have ended between them. */
    piece->bytes = lg_window_cut(piece->action, piece->bytes, done);
    piece->offset += first;
    piece->skip = 0;
    piece->layout = blocks;
    piece->layout_bytes = count * sizeof(*blocks);
    piece->lists_blocks = true;
}

static int expect_result(struct lugger_window *window, const struct cutter *cutter,
                         struct piece *piece)
{
    struct lg_window_answer *answer = lg_answer_new(window, piece->bytes, cutter->staged);

    if (!answer)
        return lg_window_no_memory();
    answer->result = cutter->result;
    answer->skip = cutter->done;
    if (cutter->done + piece->bytes == cutter->result.bytes) {
        answer->frees_layout = cutter->result.layout != 0;
        answer->request = cutter->request ? lg_ref_of(window->heap, cutter->request) : 0;
    }
    piece->answer = answer;
    return 0;
}

static bool is_over_backlog(const struct lg_target *target, uint64_t coming_bytes)
{
    if (target->backlog_bytes > BACKLOG_BYTES)
        return true;
    return target->backlog_bytes + coming_bytes > UNGRANTED_BACKLOG_BYTES &&
           lg_target_lacks_grant(target);
}

static int send_when_room(struct lugger_window *window, struct lg_target *target,
                          const struct piece *piece, uint64_t coming_bytes)
{
    int rc = 0;

    pthread_mutex_lock(&window->mutex);
    if (target->first)
        lg_answers_collect(window, target);
    if (lg_unlikely(is_over_backlog(target, coming_bytes)))
        rc = lg_answers_await(window, target);
    rc = rc ?: send_piece(window, target, piece);
    pthread_mutex_unlock(&window->mutex);
    if (rc && piece->answer)
        lg_answer_free(window, piece->answer);
    return rc;
}

static int send_next(struct lugger_window *window, struct lg_target *target, struct cutter *cutter)
{
    const struct lg_access *access = cutter->access;
    const uint64_t left = access->target.bytes - cutter->done;
    const struct lg_layout *layout = lg_window_layout(window, &access->target);
    struct lg_order_block blocks[LG_ORDER_BLOCKS_MOST];
    struct piece piece = {
        .action = cutter->action,
        .offset = cutter->offset,
        .skip = cutter->done,
        .bytes = lg_window_cut(access->action, left, LG_PAYLOAD_MOST),
        .layout = layout,
        .layout_bytes = layout ? layout->bytes : 0,
        .input = &access->input,
        .input_skip = cutter->done,
        .urgent = cutter->request || access->target.bytes > LAZY_BYTES,
    };
    int rc = 0;

    if (layout && layout->bytes > LG_ORDER_LAYOUT_MOST)
        list_blocks(&piece, blocks);
    if (lg_window_fetches(piece.action))
        rc = expect_result(window, cutter, &piece);
    rc = rc ?: send_when_room(window, target, &piece, lg_window_input_bytes(piece.action, left));
    cutter->done += piece.bytes;
    return rc;
}

static int send_all(struct lugger_window *window, struct lg_target *target, struct cutter *cutter)
{
    int rc = 0;

    while (!rc && cutter->done < cutter->access->target.bytes)
        rc = send_next(window, target, cutter);
    return rc;
}

/* Only the target knows what is attached to a dynamic window. An operation in several pieces has
 * them all checked first, so that one that strays changes nothing. */
static int check_pieces(struct lugger_window *window, struct lg_target *target,
                        const struct lg_access *access, uint64_t offset)
{
    const struct lg_layout *layout = lg_window_layout(window, &access->target);
    struct cutter cutter = {.access = access, .offset = offset};

    if (access->target.bytes <= LG_PAYLOAD_MOST &&
        (!layout || layout->bytes <= LG_ORDER_LAYOUT_MOST))
        return 0;
    return send_all(window, target, &cutter) ?: lg_answers_settle(window, target, LG_SETTLE_ALL);
}

static int prepare_result(struct lugger_window *window, struct cutter *cutter, bool with_request)
{
    struct lg_buffer *result = &cutter->result;

    *result = cutter->access->result;
    result->bytes = cutter->access->target.bytes;
    cutter->staged = result->layout || (!with_request && result->bytes <= STAGED_BYTES);
    if (with_request && !(cutter->request = lg_request_new(window->comm.job)))
        return lg_window_no_memory();
    if (!result->layout)
        return 0;

    const struct lg_layout *layout = lg_at(window->heap, result->layout);

    if (!(result->layout = lg_heap_alloc(window->heap, layout->bytes)))
        return lg_window_no_memory();
    memcpy(lg_at(window->heap, result->layout), layout, layout->bytes);
    return 0;
}

int lg_far_access(struct lugger_window *window, struct lg_target *target,
                  const struct lg_access *access, uint64_t offset, struct lugger_request **request)
{
    struct cutter cutter = {.access = access, .action = access->action, .offset = offset};
    int rc = window->dynamic ? check_pieces(window, target, access, offset) : 0;

    if (!rc && lg_window_fetches(access->action))
        rc = prepare_result(window, &cutter, request != nullptr);
    rc = rc ?: send_all(window, target, &cutter);
    if (!cutter.request)
        return rc;
    if (rc) {
        lg_request_finish(cutter.request);
        lg_request_free(window->comm.job, cutter.request);
    } else if (request) {
        *request = cutter.request;
    }
    return rc;
}
