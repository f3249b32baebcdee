/* What --stats and --summary count: MPI calls, by their kind and by the route that they took. */
#pragma once

#include <stdint.h>

/* The kinds of --native, in its order: kind k has the bit 1 << k in enum lg_native. */
#define LG_KINDS(X)               \
    X(P2P, "p2p")                 \
    X(COLLECTIVES, "collectives") \
    X(REDUCTIONS, "reductions")   \
    X(RMA, "rma")

/* Why a call stayed native: the key in --stats, and the words in --summary. */
#define LG_REASONS(X)                                                                       \
    X(ASKED, "asked", "--native asked for it")                                              \
    X(INTERCOMM, "intercommunicator", "on an intercommunicator")                            \
    X(UNKNOWN_COMM, "unknown_communicator", "on a communicator that lugger does not carry") \
    X(OPERATION, "operation", "lugger does not carry this operation")                       \
    X(USER_OP, "user_op", "with a user-defined reduction")                                  \
    X(DATATYPE, "datatype", "with a datatype that lugger cannot use there")                 \
    X(WINDOW, "window", "on a window that lugger does not carry")                           \
    X(FASTER, "faster", "the native library is as fast there")

#define LG_KIND_ENUM(name, key) LG_KIND_##name,
#define LG_ROUTE_ENUM(name, key, words) LG_ROUTE_##name,
enum lg_kind {
    LG_KINDS(LG_KIND_ENUM) LG_KIND_COUNT
};
enum lg_route {
    LG_ROUTE_CARRIED,
    LG_REASONS(LG_ROUTE_ENUM) LG_ROUTE_COUNT
};

struct lg_tally {
    _Atomic uint64_t calls[LG_KIND_COUNT][LG_ROUTE_COUNT];
    _Atomic uint64_t bytes[LG_KIND_COUNT]; /* That carried calls sent, contributed or fetched. */
};
