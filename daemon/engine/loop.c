#include "daemon/engine/loop.h"
#include "core/spin.h"
#include "daemon/engine/idle.h"
#include "daemon/fabric/fabric.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_SLICE_NS (100 * LG_NS_PER_US)
#define DOOR_NS (20 * LG_NS_PER_MS)    /* Between looks at the door, while busy. */
#define SURVEY_NS (20 * LG_NS_PER_US)  /* Looking at the ranks costs them cache misses. */
#define ABSENT_NS (150 * LG_NS_PER_US) /* A rank that has not waited for this long computes. */
#define TIMER_SLACK_NS 2000

enum source {
    SOURCE_WORK,
    SOURCE_DOOR
};

struct sighting {
    uint64_t visits, at_ns;
};

struct loop {
    struct lg_loop_options options;
    struct lg_segment *segment;
    struct lg_idle idle;
    struct lg_spin spin;
    struct lg_shyness shyness;  /* Of other programs. Our own ranks are the idle policy's matter. */
    struct sighting *sightings; /* By local rank. */
    int epoll;
    bool slice_is_short, some_rank_computes;
    uint64_t next_door_ns, surveyed_ns;
    uint64_t yielded_ns; /* When the yield before this pass began, or 0. */
};

/* A short slice lets a woken engine preempt a rank at once (Linux 6.12; older ones ignore it). But
 * it takes many yields to give way to a rank with a long slice. */
static void set_slice(struct loop *loop, bool is_short)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {.size = sizeof(attributes), .policy = SCHED_OTHER};

    if (!loop->options.short_slice || is_short == loop->slice_is_short)
        return;
    loop->slice_is_short = is_short;
    attributes.nice = getpriority(PRIO_PROCESS, 0);
    attributes.runtime = is_short ? SHORT_SLICE_NS : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* A rank that has handed work over computes until it next waits. */
static void survey(struct loop *loop, uint64_t now_ns, bool handed_over)
{
    /* A visit is news only if the last look was recent. */
    const bool is_recent = !handed_over && now_ns - loop->surveyed_ns <= ABSENT_NS;

    loop->surveyed_ns = now_ns;
    loop->some_rank_computes = false;
    for (uint32_t local = 0; local < loop->options.engine->node->shape.local_count; local++) {
        uint64_t waiters = lg_load(&loop->segment->ranks[local].waiters);
        struct sighting *last = &loop->sightings[local];

        if (waiters % LG_VISIT || (is_recent && waiters / LG_VISIT != last->visits))
            last->at_ns = now_ns;
        else if (handed_over)
            last->at_ns = 0;
        last->visits = waiters / LG_VISIT;
        loop->some_rank_computes |= now_ns - last->at_ns > ABSENT_NS;
    }
}

static enum lg_idle_ranks watch_ranks(struct loop *loop, uint64_t now_ns)
{
    const bool handed_over = lg_load(&loop->segment->handed_over);

    if (loop->idle.own_core)
        return LG_RANKS_TALK;
    if (lg_unlikely(handed_over))
        lg_store(&loop->segment->handed_over, 0);
    if (handed_over || loop->some_rank_computes || now_ns - loop->surveyed_ns >= SURVEY_NS)
        survey(loop, now_ns, handed_over);
    if (lg_is_shy(&loop->shyness, now_ns))
        return LG_RANKS_COMPUTE;
    if (loop->options.fabric && lg_node_dozes(loop->options.engine->node))
        return LG_RANKS_DOZE;
    return loop->some_rank_computes ? LG_RANKS_COMPUTE : LG_RANKS_TALK;
}

static void announce(struct loop *loop, enum lg_engine_state state)
{
    if (lg_load(&loop->segment->engine_state) == state)
        return;
    lg_store(&loop->segment->engine_state, state);
    lg_fence(); /* W4, pairs with W3 in core/wake.c: the next pass sees what rang no bell. */
}

/* Time away matters only if somebody wanted the engine meanwhile. */
static void note_absence(struct loop *loop, uint64_t wanted_ns, uint64_t now_ns)
{
    if (!wanted_ns || !lg_idle_note_absence(&loop->idle, wanted_ns, now_ns))
        return;
    loop->idle.crowded = lg_node_is_crowded(loop->options.engine->node);
    lg_count(&loop->segment->counters.late_yields, 1);
}

static void yield(struct loop *loop, uint64_t now_ns)
{
    if (lg_spin_goes_on(&loop->spin, now_ns))
        return;
    set_slice(loop, false);
    if (loop->idle.own_core) {
        note_absence(loop, now_ns, lg_spin_turn(&loop->spin, now_ns));
        return;
    }
    lg_store(&loop->segment->wanted_ns, 0);
    loop->yielded_ns = now_ns;
    now_ns = lg_spin_turn(&loop->spin, now_ns);
    lg_engine_note_yield(loop->options.engine, now_ns - loop->yielded_ns);
    note_absence(loop, lg_load(&loop->segment->wanted_ns), now_ns);
    if (loop->idle.dozing_ns)
        lg_shyness_note_yield(&loop->shyness, loop->yielded_ns, now_ns);
}

static void block(struct loop *loop, uint64_t timeout_ns)
{
    struct epoll_event events[3];
    struct timespec timeout = lg_timespec(timeout_ns);
    int count = 0;

    if (timeout_ns >= 10 * LG_NS_PER_MS)
        count = epoll_wait(loop->epoll, events, LG_COUNT(events),
                           (int)lg_min(timeout_ns / LG_NS_PER_MS + 1, INT32_MAX));
    else if (ppoll(&(struct pollfd){.fd = loop->epoll, .events = POLLIN}, 1, &timeout, nullptr) > 0)
        count = epoll_wait(loop->epoll, events, LG_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.u32 == SOURCE_DOOR)
            loop->next_door_ns = 0;
}

static void sleep_until_due(struct loop *loop, uint64_t now_ns, bool nap)
{
    struct lg_fabric *fabric = loop->options.fabric;
    uint64_t due_ns = lg_engine_deadline(loop->options.engine);

    if (nap)
        due_ns = lg_min(due_ns, now_ns + LG_NAP_NS);
    if (fabric && fabric->wait_fd < 0)
        due_ns = lg_min(due_ns, now_ns + lg_idle_poll_interval(&loop->idle, now_ns));
    if (due_ns <= now_ns || (fabric && !fabric->may_sleep(fabric)))
        return;
    set_slice(loop, true);
    lg_count(&loop->segment->counters.sleeps, 1);
    block(loop, due_ns - now_ns);
    lg_idle_note_nap(&loop->idle);
}

static void run(struct loop *loop)
{
    static const enum lg_engine_state states[] = {[LG_IDLE_POLL] = LG_ENGINE_AWAKE,
                                                  [LG_IDLE_WATCH] = LG_ENGINE_AWAKE,
                                                  [LG_IDLE_NAP] = LG_ENGINE_NAPPING,
                                                  [LG_IDLE_SLEEP] = LG_ENGINE_ASLEEP};
    struct lg_engine *engine = loop->options.engine;
    bool just_woke = false;

    while (!engine->over) {
        uint64_t now_ns = lg_now_ns();
        enum lg_idle_action action = lg_idle_choose(&loop->idle, now_ns, watch_ranks(loop, now_ns));
        bool worked;

        if (action == LG_IDLE_SLEEP && engine->stand_in_ns <= now_ns + LG_NAP_NS)
            action = LG_IDLE_NAP;
        if (now_ns >= loop->next_door_ns) {
            loop->next_door_ns = now_ns + DOOR_NS;
            lg_door_serve(loop->options.door);
        }
        /* A pass that follows a wake-up most likely has work, and need not be rung for. */
        announce(loop, just_woke ? LG_ENGINE_AWAKE : states[action]);
        worked = lg_engine_step(engine, now_ns);
        note_absence(loop, engine->needed ? loop->yielded_ns : 0, now_ns);
        loop->yielded_ns = 0;
        if (worked) {
            now_ns = lg_now_ns(); /* A pass of bulk takes milliseconds. */
            /* Heartbeats alone would keep an engine polling on its own core for ever. */
            if (!loop->idle.own_core || engine->served || engine->delivered)
                lg_idle_note_work(&loop->idle, now_ns, engine->bursting);
            /* Among several ranks, the next turn would come only after each has had one. */
            if (action == LG_IDLE_POLL && engine->delivered && !loop->idle.own_core &&
                (!engine->trickling || engine->node->shape.local_count == 1))
                yield(loop, now_ns);
        } else if (action == LG_IDLE_POLL || action == LG_IDLE_WATCH) {
            if (!lg_idle_hold(&loop->idle, now_ns))
                yield(loop, now_ns);
        } else if (!just_woke) {
            sleep_until_due(loop, now_ns, action == LG_IDLE_NAP);
            just_woke = true;
            continue;
        }
        just_woke = false;
    }
}

static int watch(struct loop *loop, int fd, uint32_t events, enum source source)
{
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){events, {.u32 = source}});
}

int lg_loop_run(const struct lg_loop_options *options, struct lg_error *err)
{
    struct lg_node *node = options->engine->node;
    struct loop loop = {.options = *options, .segment = node->segment};
    int fabric_fd = options->fabric ? options->fabric->wait_fd : -1, rc = 0;

    loop.options.short_slice &= sched_getscheduler(0) == SCHED_OTHER;
    loop.sightings = calloc(node->shape.local_count, sizeof(*loop.sightings));
    loop.epoll = epoll_create1(EPOLL_CLOEXEC);
    /* By edge: the doorbell then needs no read, and net 1.17 never resets its descriptor. */
    if (!loop.sightings || loop.epoll < 0 ||
        watch(&loop, options->doorbell, EPOLLIN | EPOLLET, SOURCE_WORK) ||
        watch(&loop, lg_door_fd(options->door), EPOLLIN, SOURCE_DOOR) ||
        (fabric_fd >= 0 && watch(&loop, fabric_fd, EPOLLIN | EPOLLET, SOURCE_WORK))) {
        rc = lg_fail(err, errno, "the engine cannot watch its descriptors: %m; check `ulimit -n`");
    } else {
        lg_store(&loop.segment->engine_has_core, options->own_core);
        prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
        lg_idle_init(&loop.idle, options->own_core, lg_now_ns());
        run(&loop);
    }
    close(loop.epoll);
    free(loop.sightings);
    return rc;
}
