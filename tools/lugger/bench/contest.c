#include "tools/lugger/bench/contest.h"

#include "core/paths.h"
#include "tools/lugger/bench/job.h"
#include "tools/lugger/bench/report.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_TIME_NS (45 * LG_NS_PER_S) /* No round starts that would end later. */
#define USUAL_MOST_ROUNDS 5
#define API_PROGRAM "lugger-bench-api"
#define MPI_ENTRANTS (1U << LG_ENTRANT_MPI_OVER_LUGGER | 1U << LG_ENTRANT_NATIVE)

const char *const lg_mpi_names[] = {"openmpi", "mpich", nullptr};

struct run {
    struct lg_contest *contest;
    char *const *launcher;
    char *local_launcher[4], launcher_name[32];
    char api_path[PATH_MAX], mpi_path[PATH_MAX], lugger_path[PATH_MAX];
    uint64_t start_ns;

    /* The job at hand. */
    enum lg_entrant entrant;
    uint32_t round;
    json_t *facts;
    char stage[64];
};

/* A terminal gets one line that changes, and a log one line for each job. */
static void show_progress(const struct run *run, const char *test, const char *size)
{
    const unsigned seconds = (unsigned)((lg_now_ns() - run->start_ns) / LG_NS_PER_S);

    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K[%2u s] %s%s%s %s", seconds, run->stage, *test ? ": " : "", test,
                size);
    else if (!*test)
        fprintf(stderr, "[%2u s] %s\n", seconds, run->stage);
}

static void keep_figure(struct run *run, const char *test, uint64_t bytes, char *rest)
{
    struct lg_suite *suite = &run->contest->suite;
    const unsigned long part = strtoul(rest, &rest, 10);
    const double ns = strtod(rest, nullptr);

    for (size_t i = 0; i < suite->plan.count && part < LG_PARTS && ns < 1e18; i++)
        if (suite->plan.items[i].bytes == bytes && !strcmp(suite->plan.items[i].test->name, test))
            suite->ns[i][run->entrant][run->round][part] = ns;
}

static char *squeeze_blanks(char *text)
{
    char *to = text;

    for (const char *from = text; *from; from++)
        if (!isblank((unsigned char)*from))
            *to++ = *from;
        else if (to > text && to[-1] != ' ')
            *to++ = ' ';
    *to = '\0';
    return text;
}

static void hear(char *answer, void *arg)
{
    const char *kind = strsep(&answer, " "), *name = strsep(&answer, " ");
    char size[LG_FIGURE_BYTES];
    struct run *run = arg;
    uint64_t bytes;

    if (!answer)
        return;
    if (strcmp(kind, "fact") == 0) {
        json_object_set_new(run->facts, name, lg_json_text(squeeze_blanks(answer)));
        return;
    }
    bytes = strtoull(answer, &answer, 10);
    if (strcmp(kind, "figure") == 0)
        keep_figure(run, name, bytes, answer);
    else
        show_progress(run, name, bytes ? lg_format_bytes(bytes, size) : "");
}

static int run_job(struct run *run, const char *const *program, const struct lg_plan *plan,
                   json_t *commands, struct lg_error *err)
{
    const struct lg_bench_job job = {run->launcher, program, plan, run->contest->timeout_ns,
                                     hear,          run};
    struct lg_error why;
    char *command;
    int rc;

    show_progress(run, "", "");
    rc = lg_bench_job_run(&job, &command, &why);
    if (command && commands)
        json_array_append_new(commands, lg_json_text(command));
    free(command);
    if (rc > 0)
        json_object_set_new(run->facts, "stuck", json_string("yes"));
    return rc < 0 ? lg_fail(err, EIO, "%s: %s", run->stage, why.text) : 0;
}

/* Runs the items that `wanted` picks, if there are any. */
static int run_entrant(struct run *run, bool (*wanted)(const struct lg_test *), json_t *commands,
                       struct lg_error *err)
{
    const char *const programs[LG_ENTRANTS][5] = {
        [LG_ENTRANT_FABRIC] = {run->api_path, "fabric"},
        [LG_ENTRANT_LUGGER] = {run->api_path, "lugger"},
        [LG_ENTRANT_MPI_OVER_LUGGER] = {run->lugger_path, "run", "--require", run->mpi_path},
        [LG_ENTRANT_NATIVE] = {run->mpi_path},
    };
    const struct lg_plan *whole = &run->contest->suite.plan;
    struct lg_plan plan = *whole;

    plan.count = 0;
    for (size_t i = 0; i < whole->count; i++)
        if (wanted(whole->items[i].test))
            plan.items[plan.count++] = whole->items[i];
    run->facts = run->contest->outcomes[run->entrant].facts;
    return plan.count ? run_job(run, programs[run->entrant], &plan, commands, err) : 0;
}

static bool any_test(const struct lg_test *test)
{
    return test != nullptr;
}

static bool between_pair(const struct lg_test *test)
{
    return test->kind == LG_KIND_PAIR;
}

static bool with_overlap(const struct lg_test *test)
{
    return test->overlap;
}

static bool with_threads(const struct lg_test *test)
{
    return test->kind == LG_KIND_THREADS;
}

static bool without_threads(const struct lg_test *test)
{
    return !with_threads(test);
}

static int find_mpi_program(const char *mpi, char path[PATH_MAX], struct lg_error *err)
{
    char name[32];

    snprintf(name, sizeof(name), "lugger-bench-%s", mpi);
    if (lg_path_find(name, path, err) == 0)
        return 0;
    return lg_fail(err, ENOENT,
                   "this lugger was built without %s; use another launcher, or leave MPI out "
                   "with '--contenders fabric,lugger'",
                   mpi);
}

static bool is_on_path(const char *program)
{
    char path[PATH_MAX];

    for (const char *at = getenv("PATH"); at && *at; at += strspn(at, ":")) {
        const int length = (int)strcspn(at, ":");

        snprintf(path, sizeof(path), "%.*s/%s", length, at, program);
        if (access(path, X_OK) == 0)
            return true;
        at += length;
    }
    return false;
}

/* Debian installs each MPI's launcher under a name of its own. Elsewhere there is only one. */
static bool name_local_launcher(struct run *run)
{
    static const char *const plain_names[] = {"mpirun", "mpiexec"};
    const char *asked = run->contest->mpi;
    struct lg_error unused;

    for (const char *const *mpi = lg_mpi_names; *mpi; mpi++) {
        snprintf(run->launcher_name, sizeof(run->launcher_name), "mpirun.%s", *mpi);
        if ((asked ? asked == *mpi : find_mpi_program(*mpi, run->mpi_path, &unused) == 0) &&
            is_on_path(run->launcher_name))
            return true;
    }
    for (size_t i = 0; i < LG_COUNT(plain_names); i++) {
        snprintf(run->launcher_name, sizeof(run->launcher_name), "%s", plain_names[i]);
        if (is_on_path(run->launcher_name))
            return true;
    }
    return false;
}

static int choose_launcher(struct run *run, struct lg_error *err)
{
    /* Open MPI refuses root, which is the only user in many containers. */
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 0);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 0);
    run->launcher = run->contest->launcher;
    if (run->launcher[0])
        return 0;
    if (!name_local_launcher(run))
        return lg_fail(err, ENOENT,
                       "neither mpirun nor mpiexec is on the PATH; install an MPI, or name a "
                       "launcher as in 'lugger bench -- srun --mpi=pmix -N 2'");
    /* Two ranks even on one core, each bound to its own where there are two. */
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);
    setenv("HYDRA_BINDING", "core", 0);
    run->local_launcher[0] = run->launcher_name;
    run->local_launcher[1] = "-n";
    run->local_launcher[2] = "2";
    run->launcher = run->local_launcher;
    return 0;
}

static uint64_t surveyed(const struct run *run, const char *key)
{
    return strtoull(lg_text_in(run->contest->survey, key), nullptr, 10);
}

static int survey(struct run *run, struct lg_error *err)
{
    const char *const program[] = {run->api_path, "survey", nullptr};
    const struct lg_contest *contest = run->contest;
    const bool free_choice = !contest->settings->provider[0] && !getenv("FI_PROVIDER");

    run->facts = contest->survey;
    snprintf(run->stage, sizeof(run->stage), "surveying the job");
    if (run_job(run, program, nullptr, nullptr, err) < 0)
        return lg_error_result(err);
    if (surveyed(run, "hosts") != 1 || !free_choice ||
        lg_provider_is_tcp(lg_text_in(contest->survey, "provider")))
        return 0;
    /* Within one machine, TCP is the only network that every MPI can be made to cross. */
    setenv("LUGGER_PROVIDER", "tcp", 1);
    return run_job(run, program, nullptr, nullptr, err);
}

static int make_plan(struct run *run, struct lg_error *err)
{
    struct lg_contest *contest = run->contest;
    const bool has_pmix = strcmp(lg_text_in(contest->survey, "wire-up"), "PMIx") == 0;
    struct lg_plan *plan = &contest->suite.plan;

    plan->ranks = (uint32_t)surveyed(run, "ranks");
    plan->partner = (uint32_t)surveyed(run, "partner");
    plan->one_host = surveyed(run, "hosts") == 1;
    plan->tcp = lg_provider_is_tcp(lg_text_in(contest->survey, "provider"));
    if (plan->ranks < 2)
        return lg_fail(err, EIO,
                       "the survey's answers were lost; let the launcher pass rank 0's "
                       "standard output on as it is");
    if (plan->one_host || contest->settings->interface[0])
        snprintf(plan->interface, sizeof(plan->interface), "%s",
                 lg_text_in(contest->survey, "interface"));
    if (plan->one_host && contest->settings->ranks_per_engine == 0)
        setenv("LUGGER_RANKS_PER_ENGINE", "1", 1);
    contest->sweep.method.spins_per_s = surveyed(run, "spins");
    lg_suite_plan(&contest->suite, &contest->sweep);
    if (!(contest->entrants & MPI_ENTRANTS))
        return 0;
    return find_mpi_program(contest->mpi ? contest->mpi : lg_mpi_names[!has_pmix], run->mpi_path,
                            err);
}

/* All contenders get the same work: as much as the last of them needs for the transfer alone. */
static int set_work(struct run *run, struct lg_error *err)
{
    struct lg_suite *suite = &run->contest->suite;

    for (run->entrant = LG_ENTRANTS - 1; !(run->contest->entrants >> run->entrant & 1);)
        run->entrant--;
    snprintf(run->stage, sizeof(run->stage), "sizing the work on %s",
             lg_entrant_names[run->entrant]);
    if (run_entrant(run, with_overlap, nullptr, err) < 0)
        return lg_error_result(err);
    for (size_t i = 0; i < suite->plan.count; i++) {
        double *ns = &suite->ns[i][run->entrant][0][LG_PART_ALONE];

        if (suite->plan.items[i].test->overlap)
            suite->plan.items[i].work_ns = (uint64_t)*ns;
        *ns = 0;
    }
    return 0;
}

/* An MPI that allows threads is slower at all else, so its threads get a job of their own. */
static void take_turn(struct run *run)
{
    struct lg_error *failure = &run->contest->outcomes[run->entrant].failure;
    json_t *commands = run->round == 0 ? run->contest->outcomes[run->entrant].commands : nullptr;

    if (!(run->contest->entrants >> run->entrant & 1) || failure->code)
        return;
    snprintf(run->stage, sizeof(run->stage), "round %u, %s", run->round + 1,
             lg_entrant_names[run->entrant]);
    if (!(MPI_ENTRANTS >> run->entrant & 1)) {
        run_entrant(run, run->entrant == LG_ENTRANT_FABRIC ? between_pair : any_test, commands,
                    failure);
    } else if (run_entrant(run, without_threads, commands, failure) == 0) {
        snprintf(run->stage, sizeof(run->stage), "round %u, %s with threads", run->round + 1,
                 lg_entrant_names[run->entrant]);
        run_entrant(run, with_threads, commands, failure);
    }
}

/* Every other round runs backwards, so that a drift of the machine favours nobody. */
static void run_rounds(struct run *run)
{
    struct lg_contest *contest = run->contest;
    uint64_t round_ns = 0;

    for (run->round = 0; run->round < (contest->rounds ? contest->rounds : USUAL_MOST_ROUNDS);
         run->round++) {
        const uint64_t now_ns = lg_now_ns();

        if (!contest->rounds && run->round > 0 && now_ns + round_ns > run->start_ns + USUAL_TIME_NS)
            break;
        for (int turn = 0; turn < LG_ENTRANTS; turn++) {
            run->entrant = run->round % 2 ? LG_ENTRANTS - 1 - turn : turn;
            take_turn(run);
        }
        round_ns = lg_now_ns() - now_ns;
    }
    contest->rounds = run->round;
}

int lg_contest_run(struct lg_contest *contest, struct lg_error *err)
{
    struct run run = {.contest = contest, .start_ns = lg_now_ns()};

    contest->survey = json_object();
    for (int entrant = 0; entrant < LG_ENTRANTS; entrant++) {
        contest->outcomes[entrant].facts = json_object();
        contest->outcomes[entrant].commands = json_array();
    }
    if (lg_path_find(API_PROGRAM, run.api_path, err) < 0 ||
        lg_path_find("lugger", run.lugger_path, err) < 0 || choose_launcher(&run, err) < 0 ||
        survey(&run, err) < 0 || make_plan(&run, err) < 0 || set_work(&run, err) < 0)
        return lg_error_result(err);
    run_rounds(&run);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    return 0;
}

void lg_contest_free(struct lg_contest *contest)
{
    json_decref(contest->survey);
    for (int entrant = 0; entrant < LG_ENTRANTS; entrant++) {
        json_decref(contest->outcomes[entrant].facts);
        json_decref(contest->outcomes[entrant].commands);
    }
}
