/* Carries out one order on a part of this node, as far as that needs no waiting. */
#pragma once

#include "core/window/chore.h"
#include "core/window/record.h"
#include "daemon/engine/engine.h"

struct lg_order_server {
    struct lg_engine *engine;
    lg_ref layout; /* Room for the checked copy of an order's layout. 0 until one comes. */
};

/* An order whose header has been copied and checked. */
struct lg_order {
    struct lg_window_order fields;
    const char *body; /* Its layout and its input. */
    struct lg_rank *target;
    struct lg_window_part *part;
};

/* An order that its target has been offered as a chore. It starts out zeroed. */
struct lg_delegation {
    struct lg_chore *chore;
    uint64_t until_ns;
};

int lg_order_read(struct lg_engine *engine, const struct lg_parcel *parcel, struct lg_order *order,
                  struct lg_error *err);

/* Does all that follows LG_STEP_LOCK. Returns 1 if it waits for the guard, for room for its reply
 * or for its offer; the engine then gets another pass when it is worth calling again. */
int lg_order_serve(struct lg_order_server *server, const struct lg_order *order,
                   struct lg_delegation *offer, struct lg_error *err);

void lg_order_server_close(struct lg_order_server *server);

/* At the origin (reply.c). */
int lg_reply_handle(struct lg_engine *engine, const struct lg_parcel *parcel, struct lg_error *err);

/* For a record that no rank or engine of this release writes. */
int lg_window_malformed(const struct lg_record *head, struct lg_error *err);
