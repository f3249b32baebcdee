/* One send, receive or collective, from its start to its completion. */
#pragma once

#include "client/advise/area.h"
#include "client/advise/group.h"

enum lg_role {
    LG_ROLE_NONE, /* Its partners are not looked for. */
    LG_ROLE_SEND,
    LG_ROLE_RECEIVE,
    LG_ROLE_COLLECTIVE
};

struct lg_operation {
    /* The wrapper fills in these. A receive's peer and tag come from its status. */
    enum lg_role role;
    int peer, tag;
    struct lg_group *group;
    struct lg_area areas[LG_DIRECTIONS];

    /* lg_call_start() fills in these. */
    struct lg_site *site;
    uint64_t number;          /* It is the n-th between these partners. */
    uint64_t key;             /* The same for all of them. 0: they will not be looked for. */
    uint64_t started_ns;      /* 0 if the call was not timed. */
    uint64_t held_ns;         /* Time in the MPI calls just before. */
    uint64_t started_work_ns; /* On the clock that stops inside MPI. */
};

static inline uint64_t lg_operation_bytes(const struct lg_operation *operation)
{
    return operation->areas[LG_OUTGOING].bytes + operation->areas[LG_INCOMING].bytes;
}
