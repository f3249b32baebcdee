#include "client/advise/timeline.h"

#define STRETCH_EVENTS 4096
#define FIRST_BUCKET_SHIFT 14
#define FIRST_STRETCH_NS (20 * LG_NS_PER_MS)

static uint64_t start_ns;
static unsigned bucket_shift = FIRST_BUCKET_SHIFT;
static uint64_t buckets[LG_PROFILE_BUCKETS][LG_CLASSES];

/* The first STRETCH_EVENTS stay. Once all are used, the rest start over whenever the age of the job
 * has doubled, so that they come from the second half of the run. */
static struct lg_profile_event events[2 * STRETCH_EVENTS];
static uint32_t event_count, window_event;
static uint64_t next_stretch_ns;

void lg_timeline_start(uint64_t now_ns)
{
    start_ns = now_ns;
    next_stretch_ns = now_ns + FIRST_STRETCH_NS;
}

static void widen_buckets(void)
{
    for (size_t i = 0; i < LG_PROFILE_BUCKETS; i++)
        for (size_t class = 0; class < LG_CLASSES; class++)
            buckets[i][class] =
                i < LG_PROFILE_BUCKETS / 2 ? buckets[2 * i][class] + buckets[2 * i + 1][class] : 0;
    bucket_shift++;
}

void lg_timeline_add_time(enum lg_call_kind kind, uint64_t begin_ns, uint64_t end_ns)
{
    const uint64_t end = lg_max(end_ns, start_ns) - start_ns;

    while (end >> bucket_shift >= LG_PROFILE_BUCKETS)
        widen_buckets();
    for (uint64_t at = lg_max(begin_ns, start_ns) - start_ns, next; at < end; at = next) {
        next = lg_min(end, ((at >> bucket_shift) + 1) << bucket_shift);
        buckets[at >> bucket_shift][lg_call_class(kind)] += next - at;
    }
}

bool lg_timeline_wants_events(uint64_t now_ns)
{
    if (lg_unlikely(now_ns >= next_stretch_ns)) {
        while (now_ns >= next_stretch_ns)
            next_stretch_ns += next_stretch_ns - start_ns;
        if (event_count == LG_COUNT(events))
            event_count = window_event = STRETCH_EVENTS;
    }
    return event_count < LG_COUNT(events);
}

void lg_timeline_add_event(const struct lg_site *site, uint64_t begin_ns, uint64_t end_ns,
                           uint64_t bytes)
{
    struct lg_profile_event *last = event_count > window_event ? &events[event_count - 1] : nullptr;

    if (!lg_timeline_wants_events(begin_ns))
        return;
    /* Polls that come closer together than they last are one spell of waiting. */
    if (site->kind == LG_CALL_POLL && last == &events[event_count - 1] &&
        last->site == site->index && last->calls < UINT32_MAX &&
        begin_ns - last->end_ns < 4 * (end_ns - begin_ns) + LG_NS_PER_US) {
        last->end_ns = end_ns;
        last->bytes += bytes;
        last->calls++;
        return;
    }
    events[event_count++] = (struct lg_profile_event){begin_ns, end_ns, bytes, site->index, 1};
}

struct lg_profile_event *lg_timeline_finish(struct lg_profile_rank *rank)
{
    lg_timeline_add_time(LG_CALL_OTHER, start_ns + rank->span_ns, start_ns + rank->span_ns);
    rank->bucket_ns = UINT64_C(1) << bucket_shift;
    for (size_t i = 0; i < LG_PROFILE_BUCKETS; i++)
        for (size_t class = 0; class < LG_CLASSES; class++)
            rank->buckets[i][class] = (float)buckets[i][class] / (float)rank->bucket_ns;
    rank->events = event_count;
    rank->window_event = window_event;
    return events;
}
