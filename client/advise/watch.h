/* One watch: turns the hits on a buffer into a sample of slack on each side. See slack.h. */
#pragma once

#include "client/advise/operation.h"

struct lg_watch_target {
    struct lg_site *site;   /* Completed the operation. */
    struct lg_site *opener; /* Started it. */
    enum lg_direction direction;
    struct lg_area area;
};

int lg_watch_open(const struct lg_watch_target *target, uint64_t limit_ns, bool sees_kernel,
                  struct lg_error *err);

/* Each takes in what has happened since the last. */
uint64_t lg_watch_gap(const struct lg_gap *gap); /* Returns its length on an idle machine. */
void lg_watch_operation(struct lg_site *site, const struct lg_operation *operation, bool starts);
void lg_watch_call(struct lg_site *site);

enum lg_watch_state {
    LG_WATCH_AWAITS_FIRST_USE,
    LG_WATCH_AWAITS_NEXT_CALL,
    LG_WATCH_IS_OVER
};
enum lg_watch_state lg_watch_state(void);

/* Adds what is known to the site, and returns the number of hits. */
unsigned lg_watch_close(void);
