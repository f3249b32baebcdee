#include "tools/lugger/advise/load.h"

#include <stdlib.h>

#define END(text) ((text)[sizeof(text) - 1] = '\0')

/* One more element follows, all zeros. */
static void *read_array(FILE *in, size_t count, size_t bytes)
{
    void *array = calloc(count + 1, bytes);

    if (array && fread(array, bytes, count, in) == count)
        return array;
    free(array);
    return nullptr;
}

static bool is_site_or_none(const struct lg_rank_profile *rank, uint32_t index)
{
    return index < rank->header.sites || index == LG_PROFILE_NONE;
}

static bool check_site(const struct lg_rank_profile *rank, struct lg_profile_site *site)
{
    bool ok = site->kind < LG_CALL_KINDS && is_site_or_none(rank, site->start);

    END(site->function);
    for (enum lg_side side = 0; side < LG_SIDES; side++)
        for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++)
            ok = ok && site->slack[side][direction].use < LG_USES &&
                 is_site_or_none(rank, site->slack[side][direction].gap);
    return ok;
}

static bool read_rank(FILE *in, struct lg_rank_profile *rank)
{
    struct lg_profile_rank *header = &rank->header;

    if (fread(header, sizeof(*header), 1, in) != 1 || header->window_event > header->events)
        return false;
    END(header->host);
    END(header->watch_problem);
    rank->sites = read_array(in, header->sites, sizeof(*rank->sites));
    rank->events = read_array(in, header->events, sizeof(*rank->events));
    if (!rank->sites || !rank->events || fread(&rank->name_bytes, sizeof(uint32_t), 1, in) != 1)
        return false;
    rank->names = read_array(in, rank->name_bytes, 1);
    for (uint32_t i = 0; i < header->sites; i++)
        if (!check_site(rank, &rank->sites[i]))
            return false;
    for (uint32_t i = 0; i < header->events; i++)
        if (rank->events[i].site >= header->sites)
            return false;
    return rank->names;
}

int lg_profile_load(FILE *in, struct lg_profile *profile, struct lg_error *err)
{
    *profile = (struct lg_profile){};
    if (fread(&profile->job, sizeof(profile->job), 1, in) != 1)
        return lg_fail(err, ENODATA,
                       "there is no report, because the program did not get from MPI_Init to "
                       "MPI_Finalize through a shared MPI library that lugger knows");
    if (profile->job.magic != LG_PROFILE_MAGIC || !profile->job.ranks)
        return lg_fail(err, EPROTO, "the profiler is from another release; install lugger again");
    END(profile->job.library);
    profile->ranks = calloc(profile->job.ranks, sizeof(*profile->ranks));
    for (uint32_t i = 0; i < profile->job.ranks; i++)
        if (!profile->ranks || !read_rank(in, &profile->ranks[i]))
            return lg_fail(err, EPROTO,
                           "there is no report: the profile of rank %u is cut short, or memory "
                           "ran out",
                           i);
    return 0;
}

void lg_profile_free(struct lg_profile *profile)
{
    for (uint32_t i = 0; profile->ranks && i < profile->job.ranks; i++) {
        free(profile->ranks[i].sites);
        free(profile->ranks[i].events);
        free(profile->ranks[i].names);
    }
    free(profile->ranks);
}
