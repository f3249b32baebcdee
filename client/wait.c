/* How a rank's threads wait.
 *
 * A waiting thread polls, and sleeps once nothing has happened for a while or another thread polls
 * in its place. Pollers evaluate the sleepers' conditions, and wake only those that hold. The last
 * poller to stop sets `asleep`, so that the next event, and no sooner, wakes a successor. */
#include "client/job.h"
#include "client/window/window.h"
#include "core/progress.h"
#include "core/token.h"
#include "core/window/chore.h"

#include <utlist.h>

#define ALONE_POLL_NS (10 * LG_NS_PER_MS) /* Waking an idle core costs tens of microseconds. */
#define CROWDED_POLL_NS (500 * LG_NS_PER_US)
#define SECOND_POLL_NS (100 * LG_NS_PER_US) /* Beside another poller of the same rank. */
#define SPINS 32                            /* Between looks at the clock. */

/* After this long, a waiter calls the engine for the ranks of its node that are away. Sooner, they
 * are likely to be back before it. */
#define STAND_IN_NS (30 * LG_NS_PER_US)

#define SHORT_WAIT_NS (20 * LG_NS_PER_US)
#define TEND_NS (100 * LG_NS_PER_US)
#define BUSY_TEND_NS LG_NS_PER_MS             /* While waits are short. */
#define TENDING_SLEEP_NS (200 * LG_NS_PER_US) /* While the other library has work pending. */
#define TENDED_SLEEP_NS (10 * LG_NS_PER_MS)

#define CATCH_UP_NS (300 * LG_NS_PER_US) /* The most that a poll spends on long messages. */

#define MISSES_PER_TURN 16 /* Empty polls that count as one idle turn. */
#define TIGHT_MISS_NS 100

struct lg_sleeper {
    struct lg_sleeper *prev, *next;
    lg_condition *condition;
    void *arg;
    uint32_t bit;
    bool woken;
};

struct waiter {
    struct lugger *job;
    lg_condition *condition;
    void *arg;
    uint64_t patience_ns;
    uint64_t began_ns, idle_since_ns; /* 0 until the clock is read. */
};

static thread_local struct {
    struct lg_spin spin;
    struct lg_shyness shyness;
    uint64_t tended_ns;
    uint64_t missing_ns, turned_ns; /* The first and the latest turn of a run of empty polls. */
    uint32_t misses;
} self;

static uint64_t sleepers_of(uint64_t waiters)
{
    return waiters % LG_VISIT / LG_SLEEPER;
}

__attribute__((noinline)) static bool await_token(struct lugger *job)
{
    uint64_t began_ns = lg_now_ns(), now_ns = began_ns;

    while (!lg_token_grab(&job->rank)) {
        if (lg_job_has_failed(job))
            return false;
        if (now_ns - began_ns < SECOND_POLL_NS && !lg_is_shy(&self.shyness, now_ns))
            lg_spin_turn(&self.spin, now_ns);
        else
            lg_token_await(&job->rank, now_ns + LG_CHECK_NS);
        lg_job_check_engine(job, now_ns = lg_now_ns());
    }
    return true;
}

int lg_job_lock(struct lugger *job)
{
    if (lg_likely(lg_token_grab(&job->rank)) || await_token(job)) {
        if (!lg_job_has_failed(job))
            return 0;
        lg_token_release(&job->rank);
    }
    return lg_job_failure(job);
}

/* The caller has fenced since its last quiet record. */
static inline void ring_for_outbox(struct lugger *job)
{
    struct lg_rank_state *state = job->rank.state;

    if (atomic_load(&job->node.segment->engine_state) != LG_ENGINE_AWAKE &&
        lg_ring_has_record(&state->outbox) && !lg_load(&state->blocked))
        lg_node_ring(&job->node, true);
}

bool lg_session_flush(struct lugger *job)
{
    if (lg_ring_is_empty(&job->rank.state->outbox))
        return false;
    /* Also for an engine that is awake: if it has yielded, it learns that it is wanted. */
    lg_node_ring(&job->node, true);
    return true;
}

/* Returns whether there was something to do. */
static inline bool progress(struct lugger *job)
{
    const bool has_chores = lg_unlikely(lg_chores_are_due(job->rank.state));

    if (has_chores)
        lg_window_do_chores(job);
    const bool progressed =
        (lg_progress_is_due(job->rank.state) && lg_progress(&job->rank)) || has_chores;

    if (progressed)
        self.misses = 0;
    return progressed;
}

/* Call it with `sleepers_lock`. */
static void wake_ready_sleepers(struct lugger *job)
{
    uint32_t bits = 0;

    for (struct lg_sleeper *sleeper = job->sleepers; sleeper; sleeper = sleeper->next) {
        if (!sleeper->woken && (lg_job_has_failed(job) || sleeper->condition(sleeper->arg))) {
            sleeper->woken = true;
            bits |= sleeper->bit;
        }
    }
    pthread_mutex_unlock(&job->sleepers_lock);
    if (bits) {
        atomic_fetch_add(&job->rank.state->bell, 1); /* W5, pairs with W6 */
        lg_futex_wake(&job->rank.state->bell, INT_MAX, bits);
    }
}

/* For the last poller, as it leaves sleepers behind. */
__attribute__((noinline)) static void stop_polling(struct lugger *job)
{
    lg_store(&job->rank.state->asleep, 1);
    lg_fence(); /* W2, pairs with W1 in core/wake.c */
    progress(job);
    pthread_mutex_lock(&job->sleepers_lock);
    wake_ready_sleepers(job);
}

static void sleep_until(struct waiter *waiter, uint64_t deadline_ns)
{
    struct lugger *job = waiter->job;
    struct lg_rank_state *state = job->rank.state;
    struct lg_sleeper sleeper = {.condition = waiter->condition, .arg = waiter->arg};
    uint32_t bell = atomic_load(&state->bell); /* W6, pairs with W5: a later ring ends the sleep. */

    pthread_mutex_lock(&job->sleepers_lock);
    sleeper.bit = 1U << job->sleeps++ % 32;
    DL_APPEND(job->sleepers, &sleeper);
    pthread_mutex_unlock(&job->sleepers_lock);
    /* W7, pairs with itself: exactly one thread finds that it is the last to poll. */
    if (lg_pollers_of(atomic_fetch_add(&state->waiters, LG_SLEEPER - LG_POLLER)) == 1)
        stop_polling(job);
    lg_futex_wait(&state->bell, bell, sleeper.bit, deadline_ns);
    atomic_fetch_sub(&state->waiters, LG_SLEEPER - LG_POLLER); /* W7 */
    lg_store(&state->asleep, 0);
    pthread_mutex_lock(&job->sleepers_lock);
    DL_DELETE(job->sleepers, &sleeper);
    pthread_mutex_unlock(&job->sleepers_lock);
}

/* The other library's poll takes a tenth of a short wait, and may yield the core. */
static uint64_t tend_interval(struct lugger *job, uint64_t waited_ns)
{
    if (lg_load(&job->tending))
        return waited_ns > SHORT_WAIT_NS ? 0 : TEND_NS;
    return waited_ns > TEND_NS ? TEND_NS : BUSY_TEND_NS;
}

/* Returns the longest sleep that the other library can bear. */
static uint64_t tend(struct lugger *job, uint64_t now_ns, uint64_t waited_ns)
{
    if (!job->tend)
        return LG_CHECK_NS;
    if (now_ns - self.tended_ns > tend_interval(job, waited_ns)) {
        self.tended_ns = now_ns;
        lg_store(&job->tending, job->tend(job->tend_arg));
    }
    return lg_load(&job->tending) ? TENDING_SLEEP_NS : TENDED_SLEEP_NS;
}

static void call_stand_ins(struct lugger *job, uint64_t idle_ns)
{
    struct lg_rank_state *ranks = job->node.segment->ranks;

    for (uint32_t local = 0; idle_ns > STAND_IN_NS && local < job->node.shape.local_count; local++)
        if (&ranks[local] != job->rank.state)
            lg_node_call_stand_in(&job->node, &ranks[local]);
}

static bool should_sleep(const struct waiter *waiter, uint64_t now_ns)
{
    if (lg_is_shy(&self.shyness, now_ns))
        return true;
    if (lg_pollers_of(lg_load(&waiter->job->rank.state->waiters)) > 1)
        return now_ns - waiter->began_ns > SECOND_POLL_NS;
    return now_ns - waiter->idle_since_ns >
           (lg_spin_is_alone(&self.spin) ? ALONE_POLL_NS : CROWDED_POLL_NS);
}

/* Once no rank needs its core, the engine may as well poll, which is much faster than being woken
 * by the network. */
static uint64_t doze(struct lugger *job, uint64_t now_ns)
{
    struct lg_rank_state *state = job->rank.state;
    uint32_t dozing = lg_load(&state->dozing);
    uint64_t after_ns;

    if (job->node.shape.nodes > 1 && dozing < lg_max(lg_pollers_of(lg_load(&state->waiters)), 1)) {
        lg_store(&state->dozing, dozing + 1);
        if (lg_load(&job->node.segment->engine_state) != LG_ENGINE_AWAKE &&
            lg_node_dozes(&job->node))
            lg_node_ring(&job->node, true);
    }
    after_ns = lg_spin_turn(&self.spin, now_ns);
    lg_shyness_note_yield(&self.shyness, now_ns, after_ns);
    return after_ns;
}

static void stop_dozing(struct lg_rank_state *state)
{
    if (lg_load(&state->dozing))
        lg_store(&state->dozing, 0);
}

/* A partner on another core of the node answers sooner than a sleep would end. */
static bool spins_shyly(const struct waiter *waiter, uint64_t now_ns)
{
    return lg_is_shy(&self.shyness, now_ns) && now_ns - waiter->idle_since_ns < LG_SPIN_NS &&
           waiter->job->node.shape.local_count > 1 && !waiter->job->is_crowded;
}

/* Returns false once the waiter's patience is over. */
static bool idle(struct waiter *waiter)
{
    uint64_t now_ns = lg_now_ns(), waited_ns, sleep_ns;

    if (!waiter->began_ns) {
        waiter->began_ns = self.spin.since_ns = now_ns;
        lg_job_note_idling(now_ns);
    }
    if (!waiter->idle_since_ns)
        waiter->idle_since_ns = now_ns;
    if ((waited_ns = now_ns - waiter->began_ns) >= waiter->patience_ns)
        return false;
    lg_job_check_engine(waiter->job, now_ns);
    sleep_ns = tend(waiter->job, now_ns, waited_ns);
    /* The other library may have yielded the core already, and what we wait for have happened. */
    if (self.tended_ns == now_ns &&
        (waiter->condition(waiter->arg) || lg_progress_is_due(waiter->job->rank.state)))
        return true;
    if (lg_spin_goes_on(&self.spin, now_ns) || spins_shyly(waiter, now_ns))
        return true;
    if (!should_sleep(waiter, now_ns)) {
        call_stand_ins(waiter->job, now_ns - waiter->idle_since_ns);
        doze(waiter->job, now_ns);
    } else if (!waiter->condition(waiter->arg)) {
        call_stand_ins(waiter->job, LG_NEVER);
        sleep_until(waiter, now_ns + lg_min(sleep_ns, waiter->patience_ns - waited_ns));
    }
    return true;
}

static int poll_until(struct waiter *waiter)
{
    struct lugger *job = waiter->job;
    struct lg_rank_state *state = job->rank.state;

    for (unsigned spins = 0;; spins++) {
        bool progressed = progress(job);

        if (lg_unlikely(sleepers_of(lg_load(&state->waiters))) &&
            pthread_mutex_trylock(&job->sleepers_lock) == 0)
            wake_ready_sleepers(job);
        ring_for_outbox(job);
        if (waiter->condition(waiter->arg))
            return 0;
        if (lg_job_has_failed(job))
            return -ECONNABORTED;
        if (progressed)
            waiter->idle_since_ns = 0;
        else if (lg_spin_is_alone(&self.spin) && (spins + 1) % SPINS)
            lg_relax();
        else if (!idle(waiter))
            return -ETIMEDOUT;
    }
}

int lg_wait_for(struct lugger *job, lg_condition *condition, void *arg, uint64_t patience_ns)
{
    struct waiter waiter = {job, condition, arg, .patience_ns = patience_ns};
    struct lg_rank_state *state = job->rank.state;
    uint64_t waiters;
    int rc;

    /* With the load in ring_for_outbox() also W3, for the records that were posted quietly. It
     * pairs with W4 in daemon/engine/loop.c. */
    if (sleepers_of(atomic_fetch_add(&state->waiters, LG_POLLER + LG_VISIT)))
        lg_store(&state->asleep, 0);
    rc = poll_until(&waiter);
    stop_dozing(state);
    waiters = atomic_fetch_sub(&state->waiters, LG_POLLER); /* U4, pairs with U3 in core/wake.c */
    if (lg_pollers_of(waiters) == 1) {
        if (lg_unlikely(sleepers_of(waiters))) {
            stop_polling(job);
        } else if (lg_unlikely(atomic_load(&state->urgent))) { /* U4 */
            progress(job); /* That is cheaper than waking the engine for it. */
            lg_node_call_stand_in(&job->node, state);
        }
    }
    return rc == -ECONNABORTED ? lg_job_failure(job) : rc;
}

int lg_wait(struct lugger *job, lg_condition *condition, void *arg)
{
    return lg_wait_for(job, condition, arg, LG_NEVER);
}

bool lg_request_condition(void *request)
{
    return lg_request_done(request);
}

int lg_wait_request(struct lugger *job, struct lugger_request *request)
{
    struct lg_rank_state *state = job->rank.state;
    const int rc = lg_request_done(request) ? 0 : lg_wait(job, lg_request_condition, request);

    /* A rank with more to receive may be passing messages on, which can then share a frame. */
    if (lg_unlikely(lg_ring_has_record(&state->outbox)) && !lg_ring_has_record(&state->inbox) &&
        !lg_load(&state->matcher.unexpected_count))
        lg_session_give_way(job);
    return rc;
}

struct catching_up {
    struct lg_rank_state *state;
    uint64_t until_ns; /* 0 until the clock is read. */
};

/* Its waiter never sleeps, so no other thread evaluates it. */
static bool has_caught_up(void *arg)
{
    struct catching_up *catching_up = arg;

    if (!lg_load(&catching_up->state->urgent) || !lg_progress_is_due(catching_up->state))
        return true;
    const uint64_t now_ns = lg_now_ns();

    catching_up->until_ns = catching_up->until_ns ?: now_ns + CATCH_UP_NS;
    return now_ns > catching_up->until_ns;
}

int lg_poll(struct lugger *job)
{
    struct lg_rank_state *state = job->rank.state;

    /* As a waiter, or a rank that tests in a loop would count as away, and the engine be called to
     * copy for it. */
    if (lg_progress_is_due(state) || lg_unlikely(lg_chores_are_due(state)))
        lg_wait_for(job, has_caught_up, &(struct catching_up){.state = state}, 0);
    return lg_job_has_failed(job) ? lg_job_failure(job) : 0;
}

void lg_poll_missed(struct lugger *job)
{
    struct lg_rank_state *state = job->rank.state;
    uint32_t misses = self.misses++;
    uint64_t now_ns;

    if (misses % MISSES_PER_TURN != MISSES_PER_TURN - 1)
        return;
    atomic_fetch_add(&state->waiters, LG_VISIT); /* Also W3, pairs with W4 as above. */
    ring_for_outbox(job);
    now_ns = lg_now_ns();
    lg_job_note_idling(now_ns);
    lg_job_check_engine(job, now_ns);
    tend(job, now_ns, 0);
    if (misses < MISSES_PER_TURN)
        self.missing_ns = now_ns;
    call_stand_ins(job, now_ns - self.missing_ns);
    if (lg_is_shy(&self.shyness, now_ns) && !job->is_crowded)
        return;
    /* Only a loop that does nothing else may let the engine keep the core. */
    if (now_ns - self.turned_ns > MISSES_PER_TURN * TIGHT_MISS_NS) {
        self.turned_ns = misses % (4 * MISSES_PER_TURN) == 4 * MISSES_PER_TURN - 1
                             ? lg_spin_turn(&self.spin, now_ns)
                             : now_ns;
    } else if (lg_spin_goes_on(&self.spin, now_ns)) {
        self.turned_ns = now_ns;
    } else {
        self.turned_ns = doze(job, now_ns);
        stop_dozing(state);
    }
}

void lg_session_set_tender(struct lugger *job, bool (*tend_library)(void *arg), void *arg)
{
    job->tend = tend_library;
    job->tend_arg = arg;
}
