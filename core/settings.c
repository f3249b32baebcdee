#include "core/settings.h"

#include "core/suggest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "LUGGER_"
#define FIELD(type, member, words)                         \
    LG_VALUE_##type, offsetof(struct lg_settings, member), \
        sizeof(((struct lg_settings *)0)->member), words

enum {
    JOB = LG_SCOPE_JOB,
    RUN = LG_SCOPE_RUN,
    CONFIG = LG_SCOPE_CONFIG,
    ANY = JOB | RUN | CONFIG
};

static const char *const copy_words[] = {"auto", "procfs", nullptr};
static const char *const collective_words[] = {"auto", "all", nullptr};
static const char *const native_words[] = {"p2p", "collectives", "reductions", "rma", nullptr};

/* docs/settings.md repeats each row, and a test compares the two. */
static const struct lg_setting table[] = {
    {"provider", "NAME", "", "The libfabric provider. Unset: FI_PROVIDER, or the best there is.",
     JOB | CONFIG, FIELD(NAME, provider, nullptr)},
    {"interface", "NAME", "", "The network interface or device. Unset: one that reaches the peers.",
     JOB | CONFIG, FIELD(NAME, interface, nullptr)},
    {"ports", "LOW-HIGH", "any", "The TCP ports that engines may listen on.", JOB | CONFIG,
     FIELD(PORTS, ports, nullptr)},
    {"engine-cpus", "LIST", "", "CPUs that no rank uses, on which the engine polls.", JOB,
     FIELD(CPUS, engine_cpus, nullptr)},
    {"ranks-per-engine", "N", "0", "How many ranks of a node share an engine. 0: automatic.", JOB,
     FIELD(COUNT, ranks_per_engine, nullptr)},
    {"copy", "HOW", "auto", "How the engine reaches the memory of ranks: auto or procfs.", JOB,
     FIELD(CHOICE, copy, copy_words)},
    {"memory-budget", "SIZE", "0",
     "Buffered messages for each engine. 0: 256M a rank, at most 1/16 of memory.", JOB | CONFIG,
     FIELD(SIZE, memory_budget, nullptr)},
    {"heap-size", "SIZE", "0", "Address space for shared memory. 0: 4 times memory.", JOB,
     FIELD(SIZE, heap_size, nullptr)},
    {"peer-timeout", "TIME", "60s", "How long a node may be silent before the job fails.",
     JOB | CONFIG, FIELD(DURATION, peer_timeout_ns, nullptr)},
    {"start-timeout", "TIME", "30s", "How long each step of start-up may take.", JOB | CONFIG,
     FIELD(DURATION, start_timeout_ns, nullptr)},
    {"short-slice", nullptr, "yes", "Ask the scheduler to wake the engine sooner (Linux 6.12).",
     JOB | CONFIG, FIELD(SWITCH, short_slice, nullptr)},
    {"service-socket", "PATH", "/run/lugger/luggerd.sock", "Where the node service listens.", JOB,
     FIELD(PATH, service_socket, nullptr)},

    {"require", nullptr, "no", "Fail instead of falling back to the native MPI.", RUN,
     FIELD(SWITCH, require, nullptr)},
    {"native", "LIST", "none", "Calls left to the native MPI: p2p, collectives, reductions, rma.",
     RUN, FIELD(SET, native, native_words)},
    {"collectives", "WHICH", "auto",
     "Blocking collectives to carry: all, or auto for those that gain.", RUN,
     FIELD(CHOICE, collectives, collective_words)},
    {"stats", "FILE", "", "Write the job's counters there as JSON at the end.", RUN,
     FIELD(PATH, stats, nullptr)},
    {"summary", nullptr, "no", "Say at the end what lugger carried and what stayed native.", RUN,
     FIELD(SWITCH, summary, nullptr)},
    {"host-buffers", nullptr, "no", "The program uses a GPU but passes only host memory to MPI.",
     RUN, FIELD(SWITCH, host_buffers, nullptr)},

    {"reserved-cpus", "LIST", "", "CPUs that are kept free of jobs, for engines to poll on.",
     CONFIG, FIELD(CPUS, reserved_cpus, nullptr)},
    {"engines-per-user", "N", "16", "How many engines one user may run at once. 0: no limit.",
     CONFIG, FIELD(COUNT, engines_per_user, nullptr)},
    {"memory-per-user", "SIZE", "0", "The sum of one user's memory budgets. 0: no limit.", CONFIG,
     FIELD(SIZE, memory_per_user, nullptr)},
};
static_assert(LG_COUNT(table) <= 64, "`given` has a bit for each row");

static uint64_t bit_of(const struct lg_setting *setting)
{
    return UINT64_C(1) << (setting - table);
}

const struct lg_setting *lg_setting_next(const struct lg_setting *previous, unsigned scopes)
{
    for (size_t i = previous ? (size_t)(previous - table) + 1 : 0; i < LG_COUNT(table); i++)
        if (table[i].scopes & scopes)
            return &table[i];
    return nullptr;
}

static struct lg_suggestion nearest(const char *name, unsigned scopes)
{
    struct lg_suggestion suggestion = {.typed = name};

    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, scopes));)
        lg_suggest(&suggestion, s->name);
    return suggestion;
}

const struct lg_setting *lg_setting_find(const char *name, unsigned scopes, struct lg_error *err)
{
    const char *meant;

    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, scopes));)
        if (lg_word_distance(name, s->name) == 0)
            return s;
    meant = nearest(name, scopes).best;
    if (meant)
        lg_error_set(err, EINVAL, "'%.60s' is no setting here; did you mean '%s'?", name, meant);
    else
        lg_error_set(err, EINVAL, "'%.60s' is no setting here", name);
    return nullptr;
}

static const char *variable_of(const char *name, char variable[LG_SETTING_NAME_BYTES])
{
    snprintf(variable, LG_SETTING_NAME_BYTES, PREFIX "%s", name);
    for (char *c = variable; *c; c++) {
        if (*c == '-')
            *c = '_';
        else if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    }
    return variable;
}

const char *lg_setting_variable(const struct lg_setting *setting,
                                char variable[LG_SETTING_NAME_BYTES])
{
    return variable_of(setting->name, variable);
}

static int parse_text(const struct lg_setting *setting, const char *value, char *field,
                      struct lg_error *err)
{
    cpu_set_t cpus;

    if (strlen(value) >= setting->bytes)
        return lg_fail(err, EINVAL, "'%.30s...' is longer than %zu characters", value,
                       setting->bytes - 1);
    if (setting->type == LG_VALUE_CPUS && lg_parse_cpus(value, &cpus, err) < 0)
        return lg_error_result(err);
    for (const char *c = value; setting->type == LG_VALUE_NAME && *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '/')
            return lg_fail(err, EINVAL,
                           "'%.60s' is not a name: write it in ASCII, with no space or slash",
                           value);
    strncpy(field, value, setting->bytes);
    return 0;
}

static int parse_field(const struct lg_setting *setting, const char *value, void *field,
                       struct lg_error *err)
{
    switch (setting->type) {
    case LG_VALUE_SWITCH:
        return lg_parse_switch(value, field, err);
    case LG_VALUE_COUNT:
        return lg_parse_count(value, field, err);
    case LG_VALUE_SIZE:
        return lg_parse_size(value, field, err);
    case LG_VALUE_DURATION:
        return lg_parse_duration(value, field, err);
    case LG_VALUE_PORTS:
        return lg_parse_ports(value, field, err);
    case LG_VALUE_CHOICE:
        return lg_parse_choice(value, setting->words, field, err);
    case LG_VALUE_SET:
        return lg_parse_set(value, setting->words, field, err);
    default:
        return parse_text(setting, value, field, err);
    }
}

int lg_setting_parse(const struct lg_setting *setting, const char *value,
                     struct lg_settings *settings, struct lg_error *err)
{
    void *field = (char *)settings + setting->offset;

    if (parse_field(setting, value[0] ? value : setting->initial, field, err) < 0)
        return lg_error_result(err);
    settings->given &= ~bit_of(setting);
    settings->given |= value[0] ? bit_of(setting) : 0;
    return 0;
}

/* Copes with any bytes in the field, for lg_settings_check(). */
const char *lg_setting_format(const struct lg_setting *setting, const struct lg_settings *settings,
                              char text[LG_VALUE_BYTES])
{
    const void *field = (const char *)settings + setting->offset;
    const struct lg_range *ports = field;
    const uint32_t *number = field;

    switch (setting->type) {
    case LG_VALUE_SWITCH:
        snprintf(text, LG_VALUE_BYTES, "%s", *(const uint8_t *)field ? "yes" : "no");
        return text;
    case LG_VALUE_COUNT:
        snprintf(text, LG_VALUE_BYTES, "%" PRIu32, *number);
        return text;
    case LG_VALUE_SIZE:
        return lg_format_size(*(const uint64_t *)field, text, LG_VALUE_BYTES);
    case LG_VALUE_DURATION:
        return lg_format_duration(*(const uint64_t *)field, text, LG_VALUE_BYTES);
    case LG_VALUE_PORTS:
        if (ports->high == 0)
            snprintf(text, LG_VALUE_BYTES, "any");
        else
            snprintf(text, LG_VALUE_BYTES, "%" PRIu32 "-%" PRIu32, ports->low, ports->high);
        return text;
    case LG_VALUE_CHOICE:
        return lg_format_set(1U << (*number % 32), setting->words, text, LG_VALUE_BYTES);
    case LG_VALUE_SET:
        return lg_format_set(*number, setting->words, text, LG_VALUE_BYTES);
    default:
        snprintf(text, LG_VALUE_BYTES, "%.*s", (int)setting->bytes - 1, (const char *)field);
        return text;
    }
}

bool lg_setting_is_given(const struct lg_setting *setting, const struct lg_settings *settings)
{
    return settings->given & bit_of(setting);
}

void lg_settings_defaults(struct lg_settings *settings)
{
    struct lg_error never;

    memset(settings, 0, sizeof(*settings));
    for (size_t i = 0; i < LG_COUNT(table); i++)
        lg_setting_parse(&table[i], "", settings, &never);
}

int lg_settings_set(struct lg_settings *settings, const char *name, const char *value,
                    struct lg_error *err)
{
    const struct lg_setting *setting = lg_setting_find(name, ANY, err);
    struct lg_error cause;

    if (!setting)
        return lg_error_result(err);
    if (!value && setting->argument)
        return lg_fail(err, EINVAL, "--%s needs a value: %s", setting->name, setting->argument);
    if (lg_setting_parse(setting, value ? value : "yes", settings, &cause) < 0)
        return lg_fail(err, cause.code, "--%s: %s", setting->name, cause.text);
    return 0;
}

int lg_settings_from_environment(struct lg_settings *settings, struct lg_error *err)
{
    lg_settings_defaults(settings);
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, JOB | RUN));) {
        char variable[LG_SETTING_NAME_BYTES];
        const char *value = getenv(lg_setting_variable(s, variable));
        struct lg_error cause;

        if (value && lg_setting_parse(s, value, settings, &cause) < 0)
            return lg_fail(err, cause.code, "%s: %s", variable, cause.text);
    }
    return 0;
}

/* Module systems and package managers define these for whatever they load. */
static bool describes_the_installation(const char *name)
{
    static const char *const endings[] = {"ROOT",    "HOME", "DIR", "PREFIX", "PATH",
                                          "VERSION", "BIN",  "LIB", "INC"};
    const size_t length = strlen(name);

    for (size_t i = 0; i < LG_COUNT(endings); i++)
        if (length >= strlen(endings[i]) &&
            strcmp(name + length - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

bool lg_settings_find_stray(struct lg_error *note)
{
    if (getenv(LG_STRAY_NAMED))
        return false;
    for (char **entry = environ; entry && *entry; entry++) {
        char name[2 * LG_SETTING_NAME_BYTES], right[LG_SETTING_NAME_BYTES];
        const char *meant;

        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);
        meant = nearest(name + strlen(PREFIX), JOB | RUN).best;
        if ((meant && strcmp(name, variable_of(meant, right)) == 0) ||
            describes_the_installation(name))
            continue;
        if (meant)
            lg_error_set(note, EINVAL, "%s is no setting and is ignored; did you mean %s?", name,
                         right);
        else
            lg_error_set(note, EINVAL, "%s is no setting and is ignored; see lugger run --help",
                         name);
        return true;
    }
    return false;
}

void lg_settings_overlay(struct lg_settings *settings, const struct lg_settings *from,
                         unsigned scopes)
{
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, scopes));) {
        if (lg_setting_is_given(s, from)) {
            memcpy((char *)settings + s->offset, (const char *)from + s->offset, s->bytes);
            settings->given |= bit_of(s);
        }
    }
}

int lg_settings_check(const struct lg_settings *settings, struct lg_error *err)
{
    struct lg_settings again;

    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, ANY));) {
        const char *field = (const char *)settings + s->offset, *copy = (char *)&again + s->offset;
        const bool is_text = s->type >= LG_VALUE_NAME;
        char text[LG_VALUE_BYTES];

        if (parse_field(s, lg_setting_format(s, settings, text), (char *)&again + s->offset, err) ||
            (is_text ? strncmp(field, copy, s->bytes) : memcmp(field, copy, s->bytes)) != 0)
            return lg_fail(err, EPROTO, "the setting '%s' arrived with an impossible value",
                           s->name);
    }
    return 0;
}

bool lg_provider_is_tcp(const char *provider)
{
    static const char *const names[] = {"tcp", "net", "sockets"};
    const size_t length = strcspn(provider, ";");

    for (size_t i = 0; i < LG_COUNT(names); i++)
        if (length == strlen(names[i]) && strncmp(provider, names[i], length) == 0)
            return true;
    return false;
}
