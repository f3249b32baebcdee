#include "tools/lugger/doctor/doctor.h"

#include "tools/lugger/command.h"
#include "tools/lugger/json.h"

#include <stdarg.h>

enum {
    JSON
};

static const char *const level_names[LG_LEVELS] = {"ok", "note", "warning", "problem"};

/* The service comes first: its settings hold for the rest. */
static const struct {
    const char *name;
    void (*run)(struct lg_doctor *doctor);
} checks[] = {
    {"service", lg_check_service},       {"interfaces", lg_check_interfaces},
    {"providers", lg_check_providers},   {"memlock", lg_check_memlock},
    {"copying", lg_check_copying},       {"scheduler", lg_check_scheduler},
    {"mpi-layers", lg_check_mpi_layers}, {"ping-pong", lg_check_ping_pong},
};

void lg_doctor_find(struct lg_doctor *doctor, enum lg_level level, const char *fix,
                    const char *format, ...)
{
    char text[1024];
    va_list args;

    assert((level == LG_LEVEL_OK) == !fix);
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    doctor->counts[level]++;
    json_array_append_new(doctor->findings,
                          json_pack("{ss ss so ss?}", "check", doctor->check, "level",
                                    level_names[level], "text", lg_json_text(text), "fix", fix));
    if (doctor->quiet)
        return;
    printf("%-8s %-11s %s\n", level_names[level], doctor->check, text);
    if (fix)
        printf("%20s Fix: %s\n", "", fix);
    fflush(stdout);
}

static int run(const struct lg_arguments *arguments, struct lg_error *err)
{
    struct lg_doctor doctor = {.settings = arguments->settings,
                               .findings = json_array(),
                               .quiet = arguments->values[JSON]};
    json_t *document = lg_json_document("doctor", 1);
    int rc = 0;

    for (size_t i = 0; i < LG_COUNT(checks); i++) {
        doctor.check = checks[i].name;
        checks[i].run(&doctor);
    }
    json_object_set_new(document, "findings", doctor.findings);
    if (doctor.quiet)
        rc = lg_json_write(document, "-", err);
    else if (doctor.counts[LG_LEVEL_PROBLEM])
        puts("\nlugger cannot work on this node until the problems above are fixed.");
    else
        printf("\nlugger works on this node%s.\n",
               doctor.counts[LG_LEVEL_WARNING] ? ", but see the warnings" : "");
    json_decref(document);
    return rc < 0 ? rc : doctor.counts[LG_LEVEL_PROBLEM] > 0;
}

const struct lg_command lg_doctor_command = {
    .name = "doctor",
    .summary = "Check whether this node is set up well, and say how to fix it.",
    .description = "Run it as a job would run: limits and devices can differ under the launcher.\n"
                   "The exit status is 1 if it finds a problem.\n",
    .example = "srun -N1 lugger doctor",
    .options = (const struct lg_option[]){[JSON] = {"json", 0, nullptr, "Print one JSON document."},
                                          {nullptr, 0, nullptr, nullptr}},
    .scopes = LG_SCOPE_JOB,
    .run = run,
};
