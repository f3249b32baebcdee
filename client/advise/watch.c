#include "client/advise/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LOOP_BYTES 512     /* Instructions this close together count as one loop. */
#define LEAST_IO_BYTES 512 /* Above what reading the counters adds to them. */
#define LEAST_SLICE_NS (10 * LG_NS_PER_US)
#define MOST_OPENER_CALLS 32

struct use {
    bool happened;
    enum lg_use type;
    uint64_t work_ns;
    struct lg_hit hit; /* For LG_USE_MPI, only `ip` is set. */
};

/* The gap that has most in common with a slack. */
struct main_gap {
    struct lg_site *after;
    uint64_t ns, shared_ns;
};

static struct watch {
    struct lg_watch_target target;
    uint64_t addresses[LG_WATCHPOINTS];
    uint64_t work_ns; /* Since it opened, on a clock that stops in MPI and without a CPU. */
    uint64_t opener_calls;
    bool counts_io;
    uint64_t io_bytes;
    unsigned hits;

    /* By side, the nearest use of each watched byte, and then that of the buffer. */
    struct use of_byte[LG_SIDES][LG_WATCHPOINTS], nearest[LG_SIDES];
    struct main_gap gaps[LG_SIDES];
    bool is_blind;  /* Later uses may have gone unseen. */
    bool is_reused; /* The site has started on the buffer again. */
    bool was_read;
} watch;

/* Bytes that system calls have written to memory and, if that conflicts too, read from it. */
static uint64_t count_io(void)
{
    const int fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    char text[128] = "", *at = text;
    uint64_t bytes = 0;

    if (fd < 0)
        return 0;
    if (read(fd, text, sizeof(text) - 1) > 0) /* "rchar: N\nwchar: N\n..." */
        for (int i = 0; i <= (watch.target.direction == LG_INCOMING) && (at = strchr(at, ':')); i++)
            bytes += strtoull(at + 1, &at, 10);
    close(fd);
    return bytes;
}

int lg_watch_open(const struct lg_watch_target *target, uint64_t limit_ns, bool sees_kernel,
                  struct lg_error *err)
{
    watch = (struct watch){
        .target = *target, .opener_calls = target->opener->calls, .counts_io = !sees_kernel};
    watch.nearest[LG_BEFORE] =
        (struct use){true, LG_USE_MPI, 0, {.ip = target->site->key.address - 1}};
    lg_area_choose_bytes(&target->area, target->site->watching.watches[target->direction],
                         watch.addresses);
    watch.io_bytes = watch.counts_io ? count_io() : 0;
    return lg_watchpoints_set(watch.addresses, target->direction == LG_INCOMING, limit_ns, err);
}

static void keep_nearer(struct use *kept, const struct use *use, enum lg_side side)
{
    if (!kept->happened ||
        (side == LG_AFTER ? use->work_ns < kept->work_ns : use->work_ns >= kept->work_ns))
        *kept = *use;
}

static void add_use(const struct use *use)
{
    for (enum lg_side side = 0; side < LG_SIDES; side++) {
        keep_nearer(&watch.nearest[side], use, side);
        if (use->type == LG_USE_CODE)
            keep_nearer(&watch.of_byte[side][use->hit.index], use, side);
    }
    watch.gaps[LG_BEFORE] = (struct main_gap){};
}

static void add_use_by(const struct lg_site *site)
{
    add_use(&(struct use){true, LG_USE_MPI, watch.work_ns, {.ip = site->key.address - 1}});
}

static enum lg_use use_of(const struct lg_hit *hit)
{
    if (hit->type == LG_HIT_NEW_THREAD)
        return LG_USE_THREAD;
    return hit->type == LG_HIT_EXPIRED ? LG_USE_NOT_YET : LG_USE_CODE;
}

static void add_gap(enum lg_side side, const struct lg_gap *gap, uint64_t begin_work_ns,
                    uint64_t from_ns, uint64_t to_ns)
{
    from_ns = lg_max(from_ns, begin_work_ns);
    if (to_ns > from_ns && to_ns - from_ns > watch.gaps[side].shared_ns)
        watch.gaps[side] =
            (struct main_gap){gap->after, watch.work_ns - begin_work_ns, to_ns - from_ns};
}

/* On a crowded machine, a rank that loses its CPU before a use must not seem to have slack. */
static uint64_t work_until(const struct lg_gap *gap, uint64_t ns)
{
    const uint64_t begin_ns = gap->end_ns - gap->ns;
    const uint64_t end_ns = lg_min(lg_max(ns, begin_ns), gap->end_ns);

    return end_ns - begin_ns -
           (gap->ns > LEAST_SLICE_NS ? lg_watchpoints_preempted_ns(begin_ns, end_ns) : 0);
}

uint64_t lg_watch_gap(const struct lg_gap *gap)
{
    const struct use *first = &watch.nearest[LG_AFTER];
    const uint64_t begin_work_ns = watch.work_ns;
    struct lg_hit hit;

    watch.work_ns += work_until(gap, gap->end_ns);
    while (lg_watchpoints_take(&hit)) {
        add_use(&(struct use){true, use_of(&hit), begin_work_ns + work_until(gap, hit.ns), hit});
        watch.hits++;
        watch.is_blind |= hit.type != LG_HIT_ACCESS;
        watch.was_read = true;
    }
    if (watch.counts_io &&
        count_io() - watch.io_bytes >= lg_max(watch.target.area.bytes / 2, LEAST_IO_BYTES)) {
        add_use(&(struct use){true, LG_USE_IO, begin_work_ns, {}});
        add_use(&(struct use){true, LG_USE_IO, watch.work_ns, {}});
        watch.was_read = true;
    }
    add_gap(LG_AFTER, gap, begin_work_ns, 0, first->happened ? first->work_ns : watch.work_ns);
    add_gap(LG_BEFORE, gap, begin_work_ns, watch.nearest[LG_BEFORE].work_ns, watch.work_ns);
    return watch.work_ns - begin_work_ns;
}

void lg_watch_operation(struct lg_site *site, const struct lg_operation *operation, bool starts)
{
    const struct lg_watch_target *target = &watch.target;
    const struct lg_area *same = &operation->areas[target->direction];

    if (watch.is_reused)
        return;
    if (starts && site == target->opener && lg_areas_overlap(same, &target->area)) {
        watch.is_reused = true;
        return;
    }
    if (target->direction == LG_INCOMING &&
        lg_areas_overlap(&operation->areas[LG_OUTGOING], &target->area)) {
        watch.was_read = true;
        add_use_by(site);
    } else if (lg_areas_overlap(&operation->areas[LG_INCOMING], &target->area)) {
        add_use_by(site);
    }
}

void lg_watch_call(struct lg_site *site)
{
    struct lg_hit hit;

    while (!watch.is_reused && lg_watchpoints_take(&hit)) {
        if (use_of(&hit) == LG_USE_CODE)
            add_use_by(site);
        else
            add_use(&(struct use){true, use_of(&hit), watch.work_ns, hit});
        watch.hits++;
        watch.is_blind |= hit.type != LG_HIT_ACCESS;
    }
    if (watch.counts_io)
        watch.io_bytes = count_io();
}

enum lg_watch_state lg_watch_state(void)
{
    if (watch.is_reused || watch.is_blind ||
        watch.target.opener->calls - watch.opener_calls > MOST_OPENER_CALLS)
        return LG_WATCH_IS_OVER;
    return watch.nearest[LG_AFTER].happened ? LG_WATCH_AWAITS_NEXT_CALL : LG_WATCH_AWAITS_FIRST_USE;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a < b ? b - a : a - b;
}

/* A loop over the buffer reaches a watched byte some time after it began. Two bytes give its pace,
 * and so the time between the edge of the buffer and the nearest of them. */
static uint64_t sweep_ns(enum lg_side side)
{
    const struct use *nearest = &watch.nearest[side];
    const struct lg_area *area = &watch.target.area;
    const uint64_t at = watch.addresses[nearest->hit.index];
    double least_ns = -1;

    for (unsigned i = 0; nearest->type == LG_USE_CODE && i < LG_WATCHPOINTS; i++) {
        const struct use *other = &watch.of_byte[side][i];
        const uint64_t there = watch.addresses[i];

        if (!other->happened || there == at ||
            distance(other->hit.ip, nearest->hit.ip) > LOOP_BYTES)
            continue;

        const double ns = (double)distance(other->work_ns, nearest->work_ns) /
                          (double)distance(there, at) *
                          (double)(there > at ? at - area->low : area->high - 1 - at);

        if (least_ns < 0 || ns < least_ns)
            least_ns = ns;
    }
    return least_ns < 0 ? 0 : (uint64_t)least_ns;
}

static void add_sample(enum lg_side side, uint64_t seen_ns)
{
    struct lg_least_slack *least = &watch.target.site->watching.least[side][watch.target.direction];
    const struct use *use = &watch.nearest[side];
    const struct main_gap *gap = &watch.gaps[side];
    const uint64_t usual_ns = gap->after ? lg_usual_ns(&gap->after->watching.gap) : 0;
    uint64_t ns = seen_ns - lg_min(seen_ns, sweep_ns(side));
    const double share = gap->ns ? (double)ns / (double)gap->ns : 0;

    if (usual_ns && usual_ns < gap->ns) /* Watchpoints, or bad luck, made that gap longer. */
        ns = (uint64_t)(share * (double)usual_ns);
    if (least->samples++ && !lg_slack_is_nearer(use->type, ns, least->use, least->ns))
        return;
    least->ns = ns;
    least->use = use->type;
    least->gap = gap->after;
    least->gap_share = share;
    if (!least->where)
        least->where = malloc(sizeof(*least->where));
    if (least->where)
        lg_hit_snapshot(&use->hit, least->where);
}

unsigned lg_watch_close(void)
{
    struct use *first = &watch.nearest[LG_AFTER];

    if (!first->happened && watch.is_reused)
        *first = (struct use){
            true, LG_USE_MPI, watch.work_ns, {.ip = watch.target.opener->key.address - 1}};
    if (!first->happened)
        *first = (struct use){true, LG_USE_NOT_YET, watch.work_ns, {}};
    add_sample(LG_AFTER, first->work_ns);
    if (watch.is_reused && !watch.is_blind)
        add_sample(LG_BEFORE, watch.work_ns - watch.nearest[LG_BEFORE].work_ns);
    if (watch.target.direction == LG_INCOMING)
        watch.target.site->watching.was_read |= watch.was_read;
    lg_watchpoints_clear();
    return watch.hits;
}
