/* lugger-bench-api: the ranks of `lugger bench` that use no MPI.
 *
 * "survey" describes the job and its fabric. "fabric PLAN..." and "lugger PLAN..." measure. */
#include "tools/measure/crew.h"
#include "tools/measure/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static void describe_processor(void)
{
    FILE *info = fopen("/proc/cpuinfo", "re");
    char line[256], model[sizeof(line)] = "unknown";

    while (info && fgets(line, sizeof(line), info) &&
           sscanf(line, "model name : %255[^\n]", model) < 1)
        continue;
    if (info)
        fclose(info);
    lg_answer("fact processor %s, %ld CPUs", model, sysconf(_SC_NPROCESSORS_ONLN));
}

static void describe(const struct lg_crew *crew, const struct lg_fabric *fabric)
{
    struct utsname system;

    lg_answer("fact ranks %d", crew->size);
    lg_answer("fact hosts %d", crew->hosts);
    lg_answer("fact partner %d", crew->partner);
    lg_answer("fact leader-host %s", crew->members[0].host);
    lg_answer("fact partner-host %s", crew->members[crew->partner].host);
    lg_answer("fact wire-up %s", crew->pmix ? "PMIx" : "PMI");
    lg_answer("fact provider %s", fabric->provider);
    lg_answer("fact interface %s", fabric->interface);
    lg_answer("fact libfabric %u.%u", fabric->version >> 16, fabric->version & 0xffff);
    if (uname(&system) == 0)
        lg_answer("fact system %s %s %s", system.sysname, system.release, system.machine);
    describe_processor();
    lg_answer("fact spins %" PRIu64, lg_spins_per_s());
    lg_answer("end");
}

/* Without a plan, this is the survey. */
static int use_fabric(struct lg_crew *crew, const struct lg_plan *plan,
                      const struct lg_buffers *buffers, struct lg_error *err)
{
    const struct lg_fabric *fabric;
    struct lg_contender contender;

    if (lg_fabric_contender_open(crew, buffers, &contender, &fabric, err) < 0)
        return lg_error_result(err);
    if (plan)
        lg_plan_run(plan, &contender, buffers);
    else if (crew->rank == 0)
        describe(crew, fabric);
    lg_fabric_contender_close();
    return 0;
}

static int use_lugger(struct lg_crew *crew, const struct lg_plan *plan,
                      const struct lg_buffers *buffers, struct lg_error *err)
{
    struct lg_contender contender;
    const char *provider;

    if (lg_lugger_contender_open(crew, &contender, &provider, err) < 0)
        return lg_error_result(err);
    if (crew->rank == 0)
        lg_answer("fact provider %s", provider);
    lg_plan_run(plan, &contender, buffers);
    lg_lugger_contender_close();
    return 0;
}

static int run(const char *mode, char **words, struct lg_crew *crew, struct lg_error *err)
{
    static struct lg_plan plan;
    const bool surveys = strcmp(mode, "survey") == 0;
    struct lg_buffers buffers = {};
    struct lg_settings settings;
    int rc;

    lg_settings_defaults(&settings);
    if (lg_settings_from_environment(&settings, err) < 0 ||
        (!surveys && lg_plan_parse(words, &plan, err) < 0) ||
        lg_crew_join(crew, &settings, err) < 0)
        return lg_error_result(err);
    rc = lg_crew_agree(crew, lg_buffers_map(lg_plan_span(&plan), &buffers, err), err);
    if (rc == 0 && strcmp(mode, "lugger") == 0)
        rc = use_lugger(crew, &plan, &buffers, err);
    else if (rc == 0)
        rc = use_fabric(crew, surveys ? nullptr : &plan, &buffers, err);
    lg_buffers_unmap(&buffers);
    return rc;
}

int main(int argc, char **argv)
{
    static struct lg_crew crew;
    struct lg_error err;
    const int rc = run(argc > 1 ? argv[1] : "", argv + (argc > 1 ? 2 : argc), &crew, &err);

    if (rc < 0)
        lg_crew_complain(&crew, program_invocation_short_name, &err);
    lg_crew_leave(&crew);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
