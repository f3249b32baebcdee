/* A survey, for people. */
#include "tools/lugger/status/status.h"

#include <string.h>

#define TEXT_BYTES 400

struct text {
    char chars[TEXT_BYTES];
};

/* A string of a report, in printable ASCII: safe for a terminal, and to cut at any byte. */
static struct text plain(const json_t *object, const char *key)
{
    struct text text;

    snprintf(text.chars, sizeof(text.chars), "%s", lg_text_in(object, key));
    for (char *c = text.chars; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return text;
}

static struct text size_in(const json_t *object, const char *key)
{
    const char *unit = "BKMGTPE";
    double size = (double)lg_number_in(object, key);
    struct text text;

    for (; size >= 1000; unit++)
        size /= 1024;
    snprintf(text.chars, sizeof(text.chars), "%.*f%c", *unit != 'B' && size < 9.95, size, *unit);
    return text;
}

static void print_service(const json_t *survey, FILE *out)
{
    const json_t *service = json_object_get(survey, "service");
    const char *state = lg_text_in(service, "state");

    fprintf(out, "Service on %s: ", plain(survey, "host").chars);
    if (strcmp(state, "running") == 0)
        fprintf(out, "running; reserved CPUs: %s\n",
                lg_text_in(service, "reserved_cpus")[0] ? plain(service, "reserved_cpus").chars
                                                        : "none");
    else if (strcmp(state, "absent") == 0)
        fputs("none; each job starts its own engine\n", out);
    else
        fprintf(out, "%s\n", plain(service, "error").chars);
}

static void print_engine(const json_t *engine, FILE *out)
{
    const json_t *counters = json_object_get(engine, "counters");
    const json_t *totals = json_object_get(engine, "totals");
    char ranks[48], cpus[48];

    snprintf(ranks, sizeof(ranks), "%lld/%lld", lg_number_in(totals, "ranks"),
             lg_number_in(engine, "job_ranks"));
    snprintf(cpus, sizeof(cpus), "%.12s%s", plain(engine, "cpus").chars,
             json_is_true(json_object_get(engine, "polls")) ? "*" : "");
    fprintf(out, "%7lld %-9.9s %-8.8s %-8.8s %7s %-13.20s %-7s %5.1f %5s",
            lg_number_in(engine, "pid"), plain(engine, "user").chars,
            counters ? plain(engine, "job").chars : "-", plain(engine, "state").chars,
            counters ? ranks : "-", counters ? plain(engine, "provider").chars : "-", cpus,
            json_number_value(json_object_get(engine, "cpu_percent")),
            size_in(engine, "resident_bytes").chars);
    if (counters)
        fprintf(out, " %5s %5s %6s %6lld %6lld %7lld", size_in(counters, "bytes_sent").chars,
                size_in(counters, "bytes_received").chars, size_in(engine, "buffered_bytes").chars,
                lg_number_in(totals, "posted_receives"),
                lg_number_in(totals, "unexpected_messages"),
                lg_number_in(counters, "frames_dropped"));
    fputc('\n', out);
}

static void print_notes(const json_t *survey, FILE *out)
{
    const json_t *engines = json_object_get(survey, "engines"), *engine;
    const json_int_t others = lg_number_in(survey, "engines_of_other_users");
    size_t i;

    json_array_foreach(engines, i, engine)
        if (lg_text_in(engine, "error")[0])
            fprintf(out, "Engine %lld: %s\n", lg_number_in(engine, "pid"),
                    plain(engine, "error").chars);
    if (others)
        fprintf(out, "Other users run %lld engine%s, which root can see.\n", others,
                others == 1 ? "" : "s");
    else if (json_array_size(engines) == 0)
        fputs("No engine runs on this node.\n", out);
}

void lg_status_print(const json_t *survey, FILE *out)
{
    const json_t *engines = json_object_get(survey, "engines"), *engine;
    bool any_polls = false;
    size_t i;

    print_service(survey, out);
    if (json_array_size(engines) > 0)
        fputs(
            "\n    PID USER      JOB      STATE      RANKS PROVIDER      CPUS     CPU%   RSS  SENT"
            "  RECV BUFFER POSTED UNEXP. DROPPED\n",
            out);
    json_array_foreach(engines, i, engine) {
        print_engine(engine, out);
        any_polls |= json_is_true(json_object_get(engine, "polls"));
    }
    if (any_polls)
        fputs("* Polls on a CPU that runs no rank.\n", out);
    print_notes(survey, out);
}

static struct text number_or_any(const json_t *operation, const char *key)
{
    struct text text;

    if (json_is_integer(json_object_get(operation, key)))
        snprintf(text.chars, sizeof(text.chars), "%s %lld", key, lg_number_in(operation, key));
    else
        snprintf(text.chars, sizeof(text.chars), "any %s", key);
    return text;
}

static const char *phrase_for(const char *kind)
{
    static const char *const phrases[][2] = {
        {"receive", "wants a message from"},
        {"arrival", "is receiving from"},
        {"send", "is sending to"},
        {"unmatched_send", "has a send that is not yet matched by"},
        {"unexpected", "has not asked for a message from"},
    };

    for (size_t i = 0; i < LG_COUNT(phrases); i++)
        if (strcmp(kind, phrases[i][0]) == 0)
            return phrases[i][1];
    return "deals with";
}

static void print_operation(const json_t *operation, FILE *out)
{
    const char *kind = lg_text_in(operation, "kind");
    const json_int_t communicator = lg_number_in(operation, "communicator");
    const bool counts_within = strcmp(kind, "receive") == 0;

    fprintf(out, "    %s %s", phrase_for(kind), number_or_any(operation, "rank").chars);
    if (communicator)
        fprintf(out, " %s communicator %llx", counts_within ? "of" : "of the job, in",
                communicator);
    fprintf(out, ", %s", number_or_any(operation, "tag").chars);
    if (json_object_get(operation, "bytes"))
        fprintf(out, ", %s", size_in(operation, "bytes").chars);
    if (strcmp(lg_text_in(operation, "channel"), "user") != 0)
        fprintf(out, ", for a %s", plain(operation, "channel").chars);
    fputc('\n', out);
}

static bool lists_arrival(const json_t *pending)
{
    return strcmp(lg_text_in(json_array_get(pending, 0), "kind"), "arrival") == 0;
}

static void print_rank(const json_t *rank, FILE *out)
{
    const json_t *pending = json_object_get(rank, "pending"), *operation;
    const json_int_t receives = lg_number_in(rank, "posted_receives");
    const json_int_t sends = lg_number_in(rank, "unfinished_sends");
    const json_int_t unexpected = lg_number_in(rank, "unexpected_messages");
    const char *state = lg_text_in(rank, "state"), *gloss = "";
    size_t i;

    if (strcmp(state, "away") == 0)
        gloss = ": it computes, polls, or is in a native MPI call";
    else if (strcmp(state, "waiting") == 0 && pending && !receives && !sends &&
             !lists_arrival(pending))
        gloss = " in a collective, a one-sided call or a probe";
    fprintf(out, "  rank %lld (pid %lld) is %s%s\n", lg_number_in(rank, "rank"),
            lg_number_in(rank, "pid"), plain(rank, "state").chars, gloss);
    json_array_foreach(pending, i, operation)
        print_operation(operation, out);
    if (!pending)
        fputs("    its queues cannot be read just now\n", out);
    else if ((uint64_t)receives + (uint64_t)sends + (uint64_t)unexpected > json_array_size(pending))
        fprintf(out, "    and more; in all: %lld receives, %lld sends, %lld unexpected messages\n",
                receives, sends, unexpected);
}

void lg_status_print_pending(const json_t *survey, FILE *out)
{
    const json_t *engine, *rank;
    size_t i, j;

    json_array_foreach(json_object_get(survey, "engines"), i, engine) {
        if (!json_object_get(engine, "ranks"))
            continue;
        fprintf(out, "Job %s of %s on %s, engine %lld:\n", plain(engine, "job").chars,
                plain(engine, "user").chars, plain(survey, "host").chars,
                lg_number_in(engine, "pid"));
        json_array_foreach(json_object_get(engine, "ranks"), j, rank)
            print_rank(rank, out);
    }
    print_notes(survey, out);
}
