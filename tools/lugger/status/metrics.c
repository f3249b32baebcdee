/* The Prometheus text format.
 *
 * Jobs, users and process ids are unbounded, so the label is an engine's slot: the lowest number
 * that was free when it was first asked. A counter then falls only when a new engine takes a slot,
 * which is the reset that Prometheus expects. */
#include "core/counters.h"
#include "tools/lugger/status/status.h"

#include <string.h>

#define MOST_SLOTS 4096

static const struct metric {
    const char *name, *type, *help;
    const char *section, *key; /* Of the engine's report. */
} metrics[] = {
    {"cpu_seconds_total", "counter", "CPU time that the engine has used.", nullptr, "cpu_seconds"},
    {"resident_bytes", "gauge", "The engine's resident memory.", nullptr, "resident_bytes"},
    {"buffered_bytes", "gauge", "Messages that the engine holds.", nullptr, "buffered_bytes"},
    {"budget_bytes", "gauge", "The engine's memory budget.", nullptr, "budget_bytes"},
    {"backlog_bytes", "gauge", "Records that wait for the wire.", nullptr, "backlog_bytes"},
    {"ranks", "gauge", "Ranks that the engine serves.", "totals", "ranks"},
    {"waiting_ranks", "gauge", "Ranks that wait inside lugger.", "totals", "waiting_ranks"},
    {"posted_receives", "gauge", "Receives without a message.", "totals", "posted_receives"},
    {"unexpected_messages", "gauge", "Messages without a receive.", "totals",
     "unexpected_messages"},
    {"unfinished_sends", "gauge", "Sends that have not finished.", "totals", "unfinished_sends"},
#define COUNTER_METRIC(name, help) {#name "_total", "counter", help, "counters", #name},
    LG_COUNTER_LIST(COUNTER_METRIC)};

static void print_heading(const char *name, const char *type, const char *help, FILE *out)
{
    fprintf(out, "# HELP lugger_%s %s\n# TYPE lugger_%s %s\n", name, help, name, type);
}

static void print_label_value(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
}

static void print_metric(const struct metric *metric, const json_t *engines, FILE *out)
{
    bool seen[MOST_SLOTS] = {false}; /* One repeated series makes a collector drop the file. */
    const json_t *engine;
    size_t i;

    print_heading(metric->name, metric->type, metric->help, out);
    json_array_foreach(engines, i, engine) {
        const json_t *section = metric->section ? json_object_get(engine, metric->section) : engine;
        const json_t *value = json_object_get(section, metric->key);
        const json_t *given_slot = json_object_get(engine, "slot");
        const uint64_t slot = (uint64_t)json_integer_value(given_slot);

        if (!json_is_number(value) || !json_is_integer(given_slot) || slot >= MOST_SLOTS ||
            seen[slot])
            continue;
        seen[slot] = true;
        fprintf(out, "lugger_%s{slot=\"%u\",provider=\"", metric->name, (unsigned)slot);
        print_label_value(lg_text_in(engine, "provider"), out);
        fprintf(out, "\"} %.16g\n", json_number_value(value));
    }
}

void lg_status_print_metrics(const json_t *survey, FILE *out)
{
    const json_t *engines = json_object_get(survey, "engines"), *engine;
    size_t i, silent = 0;

    json_array_foreach(engines, i, engine)
        silent += !json_object_get(engine, "counters");
    print_heading("service_up", "gauge", "Whether the node service answers.", out);
    fprintf(out, "lugger_service_up %d\n",
            strcmp(lg_text_in(json_object_get(survey, "service"), "state"), "running") == 0);
    print_heading("engines", "gauge", "Engines on this node.", out);
    fprintf(out, "lugger_engines %lld\n",
            (json_int_t)json_array_size(engines) + lg_number_in(survey, "engines_of_other_users"));
    print_heading("silent_engines", "gauge", "Engines that are stopped or do not answer.", out);
    fprintf(out, "lugger_silent_engines %zu\n", silent);
    for (i = 0; i < LG_COUNT(metrics); i++)
        print_metric(&metrics[i], engines, out);
}
