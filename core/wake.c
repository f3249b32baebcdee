/* The waker's half of each handshake. It publishes, fences and then looks whether the other side
 * sleeps, while that side announces its sleep, fences and then looks for work once more. */
#include "core/futex.h"
#include "core/node.h"

#include <string.h>
#include <sys/eventfd.h>

static void wake_sleeper(struct lg_rank_state *state)
{
    if (lg_load(&state->dozing))
        lg_store(&state->dozing, 0);
    if (!lg_load(&state->asleep) || !atomic_exchange(&state->asleep, 0)) /* W1 */
        return;
    atomic_fetch_add(&state->bell, 1); /* W5, pairs with W6 in client/wait.c */
    lg_futex_wake(&state->bell, 1, LG_FUTEX_ANY);
}

void lg_node_wake(struct lg_rank_state *state)
{
    lg_fence(); /* W1, pairs with W2 in client/wait.c */
    wake_sleeper(state);
}

void lg_node_alert(struct lg_node *node, struct lg_rank_state *state, bool urgent)
{
    if (urgent) {
        lg_fence(); /* U1, pairs with U2 in progress.c: a clearing saw the record, or came first. */
        lg_store(&state->urgent, 1);
    }
    /* W1 again. Also U3, which pairs with U4 in client/wait.c: we see that the last waiter has
     * left, or it sees `urgent`. */
    lg_fence();
    wake_sleeper(state);
    if (urgent && lg_load(&node->segment->engine_has_core))
        lg_node_call_stand_in(node, state);
}

void lg_node_call_stand_in(struct lg_node *node, struct lg_rank_state *state)
{
    if (lg_load(&state->urgent) && !lg_rank_is_waiting(state) && !lg_ring_is_empty(&state->inbox))
        lg_node_ring(node, false);
}

void lg_node_ring(struct lg_node *node, bool now)
{
    _Atomic uint32_t *engine_state = &node->segment->engine_state;
    uint32_t state;

    if (lg_node_is_engine(node))
        return;
    lg_fence(); /* W3, pairs with W4 in daemon/engine/loop.c */
    state = lg_load(engine_state);
    if (state == LG_ENGINE_AWAKE && !lg_load(&node->segment->wanted_ns))
        lg_store(&node->segment->wanted_ns, lg_now_ns());
    if (state == LG_ENGINE_AWAKE || (state == LG_ENGINE_NAPPING && !now))
        return;
    if (atomic_exchange(engine_state, LG_ENGINE_AWAKE) != LG_ENGINE_AWAKE) /* W3 */
        eventfd_write(node->doorbell, 1);
}

bool lg_node_dozes(const struct lg_node *node)
{
    for (uint32_t local = 0; local < node->shape.local_count; local++) {
        const struct lg_rank_state *state = &node->segment->ranks[local];
        uint32_t dozing = lg_load(&state->dozing);

        if (!lg_load(&state->asleep) &&
            (!dozing || dozing < lg_pollers_of(lg_load(&state->waiters))))
            return false;
    }
    return true;
}

bool lg_names_a_node(const char *text)
{
    while ((text = strstr(text, "node "))) {
        text += strlen("node ");
        if (strncmp(text + strspn(text, "0123456789"), " (", 2) == 0)
            return true;
    }
    return false;
}

int lg_node_fail(struct lg_node *node, const struct lg_error *cause)
{
    struct lg_segment *segment = node->segment;

    if (!atomic_exchange_explicit(&segment->failing, 1, memory_order_relaxed)) {
        if (lg_names_a_node(cause->text))
            segment->failure = *cause;
        else
            lg_error_set(&segment->failure, cause->code, "on " LG_NODE_FORMAT ": %s",
                         LG_NODE_NAME(node, node->shape.index), cause->text);
        atomic_store_explicit(&segment->failed, 1, memory_order_release); /* N1, pairs with N2 */
        lg_node_ring(node, true);
        for (uint32_t local = 0; local < node->shape.local_count; local++)
            lg_node_wake(&segment->ranks[local]);
    }
    return -ECONNABORTED;
}
