/* Reads the profile that the ranks left (client/advise/profile.h). */
#pragma once

#include "client/advise/profile.h"

#include <stdio.h>

struct lg_rank_profile {
    struct lg_profile_rank header;
    struct lg_profile_site *sites;
    struct lg_profile_event *events;
    char *names;
    uint32_t name_bytes;
};

struct lg_profile {
    struct lg_profile_job job;
    struct lg_rank_profile *ranks;
};

/* On success every index in it is in range or LG_PROFILE_NONE, and every string ends. Free it
 * whatever the result. */
int lg_profile_load(FILE *in, struct lg_profile *profile, struct lg_error *err);
void lg_profile_free(struct lg_profile *profile);

/* The path of a place's object, or nullptr. */
static inline const char *lg_profile_object(const struct lg_rank_profile *rank,
                                            struct lg_profile_place place)
{
    return place.object < rank->name_bytes ? rank->names + place.object : nullptr;
}
