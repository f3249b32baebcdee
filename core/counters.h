/* What an engine counts. The counters lie in the segment, where its ranks can read them. */
#pragma once

#include "core/base.h"

#define LG_COUNTER_LIST(X)                                                    \
    X(frames_sent, "Frames sent to other nodes.")                             \
    X(frames_received, "Frames received from other nodes.")                   \
    X(records_sent, "Records sent in those frames.")                          \
    X(records_received, "Records received in those frames.")                  \
    X(bytes_sent, "Bytes sent to other nodes.")                               \
    X(bytes_received, "Bytes received from other nodes.")                     \
    X(frames_dropped, "Frames dropped as stale or as lacking the job's key.") \
    X(send_retries, "Sends that the fabric asked to try again.")              \
    X(stand_ins, "Times that the engine made progress for an absent rank.")   \
    X(sleeps, "Times that the engine slept.")                                 \
    X(late_yields, "Times that the engine gave up its core and got it back late.")

struct lg_counters {
#define LG_COUNTER_FIELD(name, help) _Atomic uint64_t name;
    LG_COUNTER_LIST(LG_COUNTER_FIELD)
#undef LG_COUNTER_FIELD
};

/* For a counter with one writer at a time. */
static inline void lg_count(_Atomic uint64_t *counter, uint64_t amount)
{
    lg_store(counter, lg_load(counter) + amount);
}
