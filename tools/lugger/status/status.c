#include "tools/lugger/status/status.h"

#include "tools/lugger/command.h"

#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

enum {
    PENDING,
    WATCH,
    INTERVAL,
    JSON,
    PROMETHEUS
};

static const struct lg_option options[] = {
    [PENDING] = {"pending", 0, nullptr, "Show which rank waits for whom."},
    [WATCH] = {"watch", 'w', nullptr, "Repeat until interrupted. With --json, a line each time."},
    [INTERVAL] = {"interval", 'n', "TIME", "Watch, with this pause instead of 1s."},
    [JSON] = {"json", 0, nullptr, "Print one JSON document."},
    [PROMETHEUS] = {"prometheus", 0, nullptr,
                    "Print metrics for node_exporter's textfile collector."},
    {nullptr, 0, nullptr, nullptr},
};

static void print(const char *const *given, bool watch, const json_t *survey)
{
    if (given[JSON]) {
        json_dumpf(survey, stdout,
                   JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6) | (watch ? 0 : JSON_INDENT(2)));
        putchar('\n');
        return;
    }
    if (watch)
        fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
    if (given[PROMETHEUS])
        lg_status_print_metrics(survey, stdout);
    else if (given[PENDING])
        lg_status_print_pending(survey, stdout);
    else
        lg_status_print(survey, stdout);
}

static int run(const struct lg_arguments *arguments, struct lg_error *err)
{
    const char *const *given = arguments->values;
    const bool watch = given[WATCH] || given[INTERVAL];
    json_t *previous = nullptr, *survey;
    uint64_t pause_ns = LG_NS_PER_S;
    struct lg_error cause;
    int rc;

    if (given[PROMETHEUS] && (given[JSON] || given[PENDING] || watch))
        return lg_fail(err, EINVAL, "--prometheus goes with no other flag");
    if (given[INTERVAL] && lg_parse_duration(given[INTERVAL], &pause_ns, &cause) < 0)
        return lg_fail(err, EINVAL, "--interval: %s", cause.text);
    while ((rc = lg_survey(arguments->settings.service_socket, previous, &survey, err)) == 0) {
        json_decref(previous);
        previous = survey;
        print(given, watch, survey);
        if (!watch || fflush(stdout) != 0)
            break;
        nanosleep(&(struct timespec){pause_ns / LG_NS_PER_S, pause_ns % LG_NS_PER_S}, nullptr);
    }
    json_decref(previous);
    return rc;
}

const struct lg_command lg_status_command = {
    .name = "status",
    .summary = "Show the engines on this node, their traffic, and who waits for whom.",
    .description =
        "It finds engines with or without the service. A user sees their own, root all.\n",
    .example = "lugger status --pending",
    .options = options,
    .run = run,
};
