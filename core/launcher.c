#include "core/launcher.h"

#include "core/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Slurm's comes last: mpirun inside a Slurm job leaves it set. */
static const char *const variables[] = {"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};

int32_t lg_launcher_rank(void)
{
    for (size_t i = 0; i < LG_COUNT(variables); i++) {
        const char *rank = getenv(variables[i]);

        if (rank)
            return (int32_t)strtol(rank, nullptr, 10);
    }
    return 0;
}

bool lg_launcher_leads_one_of_many_nodes(void)
{
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    const char *local_size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");

    return local_rank && local_size && size && strcmp(local_rank, "0") == 0 &&
           strcmp(local_size, size) != 0;
}

/* Whether the process began as a rank: 1, 0, or -1 if we may not look. Slurm's variable does not
 * count, since a batch script has it too. */
static int is_rank(pid_t pid)
{
    char path[48], *entry = nullptr;
    size_t room = 0;
    int found = 0;
    FILE *file;

    snprintf(path, sizeof(path), "/proc/%d/environ", pid);
    file = fopen(path, "re");
    if (!file)
        return -1;
    while (!found && getdelim(&entry, &room, '\0', file) > 0) {
        entry[strcspn(entry, "=")] = '\0';
        for (size_t i = 0; i < LG_COUNT(variables) - 1; i++)
            found |= strcmp(entry, variables[i]) == 0;
    }
    free(entry);
    fclose(file);
    return found;
}

pid_t lg_launcher_of(pid_t rank)
{
    struct lg_process process;
    pid_t pid = rank;
    int rc;

    while ((rc = is_rank(pid)) > 0 && lg_process_read(pid, &process))
        pid = process.parent;
    return rc == 0 && pid != rank && pid != 1 ? pid : 0;
}
