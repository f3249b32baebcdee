#include "tools/measure/crew.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int connect_to_launcher(struct lg_crew *crew, struct lg_error *err)
{
    const uint64_t timeout_ns = crew->settings.start_timeout_ns;

    /* Hydra inside a Slurm step may leave the step's PMIx variables set, so PMI comes first. */
    if (getenv("PMI_FD")) {
        if (lg_pmi_open(&crew->pmi, timeout_ns, err) < 0)
            return lg_error_result(err);
        crew->rank = crew->pmi.rank;
        crew->size = crew->pmi.size;
        crew->allgather = lg_pmi_allgather;
        crew->connection = &crew->pmi;
        return 0;
    }
    if (!getenv("PMIX_RANK"))
        return lg_fail(err, ENODEV,
                       "there is no PMIx server; start this with a launcher, such as "
                       "'mpirun -np 2' or 'srun --mpi=pmix -n 2'");
    if (lg_pmix_open(&crew->pmix, &crew->rank, &crew->size, timeout_ns, err) < 0)
        return lg_error_result(err);
    crew->allgather = lg_pmix_allgather;
    crew->connection = crew->pmix;
    return 0;
}

static bool share_host(const struct lg_crew *crew, int32_t a, int32_t b)
{
    return crew->members[a].network.id == crew->members[b].network.id;
}

static void find_hosts(struct lg_crew *crew)
{
    crew->partner = crew->size - 1;
    for (int32_t rank = 0; rank < crew->size; rank++) {
        int32_t host = crew->hosts - 1; /* The latest is the likeliest. */

        while (host >= 0 && !share_host(crew, rank, crew->firsts[host]))
            host--;
        if (host < 0)
            crew->firsts[crew->hosts++] = rank;
        if (!share_host(crew, rank, 0))
            crew->partner = rank;
    }
}

int lg_crew_join(struct lg_crew *crew, const struct lg_settings *settings, struct lg_error *err)
{
    struct lg_member self = {.host = ""};

    *crew = (struct lg_crew){.settings = *settings};
    gethostname(self.host, sizeof(self.host) - 1);
    lg_network_describe(&self.network, &crew->interfaces);
    if (connect_to_launcher(crew, err) < 0)
        return lg_error_result(err);
    if (crew->size < 2)
        return lg_fail(err, EINVAL, "the job has one rank and needs two; give the launcher '-n 2'");
    crew->members = calloc(crew->size, sizeof(*crew->members));
    crew->firsts = calloc(crew->size, sizeof(*crew->firsts));
    if (!crew->members || !crew->firsts)
        return lg_fail(err, ENOMEM, "out of memory for the list of %d ranks", crew->size);
    if (lg_crew_gather(crew, &self, crew->members, sizeof(self), err) < 0)
        return lg_error_result(err);
    find_hosts(crew);
    return 0;
}

void lg_crew_leave(struct lg_crew *crew)
{
    if (crew->connection == &crew->pmi)
        lg_pmi_close(&crew->pmi);
    lg_pmix_close(crew->pmix);
    free(crew->members);
    free(crew->firsts);
}

int lg_crew_gather(struct lg_crew *crew, const void *mine, void *all, uint64_t bytes,
                   struct lg_error *err)
{
    const int rc = crew->allgather(mine, all, bytes, crew->connection);

    if (rc == -ETIMEDOUT)
        return lg_fail(err, ETIMEDOUT,
                       "not all ranks came in time; run the same command in each, or raise "
                       "--start-timeout");
    if (rc < 0)
        return lg_fail(err, -rc, "the exchange through the launcher failed: %s", strerror(-rc));
    return 0;
}

int lg_crew_agree(struct lg_crew *crew, int rc, struct lg_error *err)
{
    struct lg_error mine = {}, *all = calloc(crew->size, sizeof(*all));

    if (!all)
        return lg_fail(err, ENOMEM, "out of memory for the results of %d ranks", crew->size);
    if (rc < 0)
        lg_error_set(&mine, -rc, "%s", err->text);
    rc = lg_crew_gather(crew, &mine, all, sizeof(mine), err);
    for (int32_t rank = 0; rank < crew->size && rc == 0; rank++)
        if (all[rank].code > 0)
            rc = lg_fail(err, all[rank].code, "on %s: %.*s", crew->members[rank].host,
                         LG_ERROR_BYTES - 1, all[rank].text);
    free(all);
    return rc;
}

void lg_crew_complain(struct lg_crew *crew, const char *program, const struct lg_error *err)
{
    const bool together = crew->connection && err->code != ETIMEDOUT && err->code != ECONNABORTED;

    if (crew->rank == 0 || !together)
        fprintf(stderr, "%s: %s\n", program, err->text);
    if (together)
        crew->allgather("", nullptr, 0, crew->connection);
}
