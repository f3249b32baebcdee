#include "tools/measure/plan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define INTERFACE_WORD "interface="

/* The plan's numbers: each one's word, its field, and the value that goes without saying. */
#define NUMBERS(X)                                   \
    X("ranks", ranks, 0)                             \
    X("partner", partner, 1)                         \
    X("time", method.time_ns, 0)                     \
    X("iterations", method.iterations, LG_AUTOMATIC) \
    X("warmup", method.warmup, LG_AUTOMATIC)         \
    X("window", method.window, 64)                   \
    X("validate", method.validate, false)            \
    X("spins", method.spins_per_s, 0)                \
    X("tcp", tcp, false)                             \
    X("one-host", one_host, false)

void lg_plan_write(const struct lg_plan *plan, FILE *words)
{
#define WRITE(word, field, usual) \
    if (plan->field != (usual))   \
        fprintf(words, word "=%" PRIu64 "%c", (uint64_t)plan->field, '\0');
    NUMBERS(WRITE)
#undef WRITE
    if (plan->interface[0])
        fprintf(words, INTERFACE_WORD "%s%c", plan->interface, '\0');
    for (size_t i = 0; i < plan->count; i++) {
        const struct lg_item *item = &plan->items[i];

        if (i == 0 || item[-1].test != item->test)
            fprintf(words, "%s:", item->test->name);
        fprintf(words, "%" PRIu64, item->bytes);
        if (item->work_ns)
            fprintf(words, "/%" PRIu64, item->work_ns);
        fputc(i + 1 < plan->count && item[1].test == item->test ? ',' : '\0', words);
    }
}

/* TEST:BYTES[/WORK],... */
static bool parse_items(const char *word, struct lg_plan *plan)
{
    char name[32], *at = strchr(word, ':');
    const struct lg_test *test;

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, ":"), word);
    test = lg_test_find(name);
    if (!at || !test)
        return false;
    while ((*at == ':' || *at == ',') && plan->count < LG_MOST_ITEMS) {
        struct lg_item *item = &plan->items[plan->count++];

        *item = (struct lg_item){.test = test, .bytes = strtoull(at + 1, &at, 10)};
        if (*at == '/')
            item->work_ns = strtoull(at + 1, &at, 10);
    }
    return *at == '\0';
}

static bool parse_word(const char *text, struct lg_plan *plan)
{
    char *end;

#define READ(word, field, usual)                               \
    if (strncmp(text, word "=", sizeof(word)) == 0) {          \
        plan->field = strtoull(text + sizeof(word), &end, 10); \
        return *end == '\0';                                   \
    }
    NUMBERS(READ)
#undef READ
    if (strncmp(text, INTERFACE_WORD, strlen(INTERFACE_WORD)) != 0)
        return parse_items(text, plan);
    snprintf(plan->interface, sizeof(plan->interface), "%s", text + strlen(INTERFACE_WORD));
    return true;
}

int lg_plan_parse(char **words, struct lg_plan *plan, struct lg_error *err)
{
    *plan = (struct lg_plan){.count = 0};
#define RESET(word, field, usual) plan->field = usual;
    NUMBERS(RESET)
#undef RESET
    for (; *words; words++)
        if (!parse_word(*words, plan))
            return lg_fail(err, EINVAL, "'%.80s' is no part of a plan; run 'lugger bench'", *words);
    if (plan->partner == 0 || plan->partner >= plan->ranks || plan->method.iterations == 0 ||
        plan->method.window > LG_MOST_PENDING)
        return lg_fail(err, EINVAL, "this program takes a plan from 'lugger bench'; run that");
    return 0;
}

uint64_t lg_plan_span(const struct lg_plan *plan)
{
    uint64_t span = 0;

    for (const struct lg_item *item = plan->items; item < plan->items + plan->count; item++)
        span = lg_max(span, lg_test_span(item->test, &plan->method, item->bytes, plan->ranks));
    return span;
}

void lg_answer(const char *format, ...)
{
    char text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    printf(LG_ANSWER_MARK "%.*s\n", (int)strcspn(text, "\n"), text);
    fflush(stdout);
}

static void run_item(const struct lg_item *item, struct lg_trial trial)
{
    const struct lg_test *test = item->test;
    const bool answers = trial.via->rank == 0;
    struct lg_figures figures[LG_PARTS];
    const char *refusal;
    int parts;

    trial.bytes = item->bytes;
    trial.work_ns = item->work_ns;
    if (answers)
        lg_answer("begin %s %" PRIu64, test->name, item->bytes);
    parts = lg_test_run(test, trial, figures, &refusal);
    if (answers && refusal)
        lg_answer("fact refusal %s", refusal);
    for (int part = 0; answers && part < parts; part++)
        lg_answer("figure %s %" PRIu64 " %d %.3f", test->name, item->bytes, part,
                  test->by_mean ? figures[part].mean : figures[part].median);
}

void lg_plan_run(const struct lg_plan *plan, const struct lg_contender *contender,
                 const struct lg_buffers *buffers)
{
    const struct lg_trial trial = {.via = contender,
                                   .method = &plan->method,
                                   .buffers = *buffers,
                                   .partner = (int32_t)plan->partner};

    if (contender->size != (int32_t)plan->ranks)
        lg_measure_fail("the job should have %u ranks and has %d; use the launcher of the MPI "
                        "that lugger was built with, or name that MPI with --mpi",
                        plan->ranks, contender->size);
    for (size_t i = 0; i < plan->count; i++)
        run_item(&plan->items[i], trial);
    if (contender->rejoin)
        contender->rejoin();
    if (contender->rank == 0)
        lg_answer("end");
}
