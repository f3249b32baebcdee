#include "daemon/service/config.h"

#include "daemon/service/ledger.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct reading {
    FILE *file;
    char *line;
    size_t line_room;
    int line_number;
    int seen_on[64]; /* The line of each setting, by its place among those of the file. */
    struct lg_settings config;
    int bad_line; /* The first, or 0. */
    struct lg_error cause;
};

/* For inih, which would take an indented line for a continuation, keep a trailing # comment and
 * split a long line in two. */
static char *next_line(char *out, int room, void *arg)
{
    struct reading *r = arg;
    const ssize_t bytes = r->bad_line ? -1 : getline(&r->line, &r->line_room, r->file);
    const char *text = r->line;
    size_t length;

    if (bytes < 0)
        return nullptr;
    r->line_number++;
    /* Lines that are copied from a web page hold no-break spaces. */
    for (char *space = r->line; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    text += strspn(text, " \t");
    length = strcspn(text, "#\r\n");
    if (strlen(r->line) != (size_t)bytes)
        lg_error_set(&r->cause, EINVAL, "the line holds a zero byte; save the file as UTF-8");
    else if (text[strcspn(text, "\r")] && text[strcspn(text, "\r") + 1] > '\r')
        lg_error_set(&r->cause, EINVAL, "a line ends in a bare carriage return; use LF or CRLF");
    else if (snprintf(out, (size_t)room, "%.*s", (int)length, text) >= room && *text != ';')
        lg_error_set(&r->cause, EINVAL, "the line is longer than %d characters", room - 1);
    else
        return out;
    r->bad_line = r->line_number;
    return nullptr;
}

static int check_cpus(const char *list, struct lg_error *err)
{
    const long count = sysconf(_SC_NPROCESSORS_CONF);
    cpu_set_t cpus;

    if (lg_parse_cpus(list, &cpus, err) < 0)
        return lg_error_result(err);
    for (long cpu = count; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            return lg_fail(err, EINVAL, "this node has no CPU %ld; choose among 0-%ld", cpu,
                           count - 1);
    return 0;
}

static int check_memory(uint64_t bytes, struct lg_error *err)
{
    if (bytes && bytes < LG_LEAST_BUDGET_BYTES)
        return lg_fail(err, EINVAL, "%u bytes are less than 1M; add a unit, as in 512M",
                       (unsigned)bytes);
    return 0;
}

static int take_value(const struct lg_setting *setting, const char *value,
                      struct lg_settings *config, struct lg_error *err)
{
    const size_t length = strlen(value);
    const bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    char bare[INI_MAX_LINE];

    snprintf(bare, sizeof(bare), "%.*s", (int)(length - 2 * quoted), value + quoted);
    if (lg_setting_parse(setting, bare, config, err) < 0 ||
        check_cpus(config->reserved_cpus, err) < 0 || check_memory(config->memory_budget, err) < 0)
        return lg_error_result(err);
    return check_memory(config->memory_per_user, err);
}

static int take_setting(struct reading *r, const char *section, const char *name, const char *value,
                        struct lg_error *err)
{
    const struct lg_setting *setting = lg_setting_find(name, LG_SCOPE_CONFIG, err);
    struct lg_error cause;
    int *seen_on;

    if (section[0] && strcasecmp(section, "luggerd") != 0)
        return lg_fail(err, EINVAL, "there is no section [%s]; remove that line", section);
    if (!setting)
        return lg_error_result(err);
    seen_on = &r->seen_on[setting - lg_setting_next(nullptr, LG_SCOPE_CONFIG)];
    if (*seen_on)
        return lg_fail(err, EINVAL, "%s is already set on line %d; remove one", setting->name,
                       *seen_on);
    *seen_on = r->line_number;
    if (take_value(setting, value, &r->config, &cause) < 0)
        return lg_fail(err, EINVAL, "%s: %s", setting->name, cause.text);
    return 0;
}

static int on_setting(void *arg, const char *section, const char *name, const char *value)
{
    struct reading *r = arg;

    if (take_setting(r, section, name, value, &r->cause) < 0)
        r->bad_line = r->line_number;
    return 1;
}

int lg_config_read(const char *path, struct lg_settings *config, struct lg_error *err)
{
    struct reading r = {.file = fopen(path, "re")};
    int malformed_line, rc = 0;

    if (!r.file)
        return lg_fail(err, errno, "cannot read %s: %m", path);
    lg_settings_defaults(&r.config);
    malformed_line = ini_parse_stream(next_line, &r, on_setting, &r);
    if (ferror(r.file))
        rc = lg_fail(err, errno, "cannot read %s: %m", path);
    else if (malformed_line)
        rc = lg_fail(err, EINVAL, "%s:%d: write NAME = VALUE, or start a comment with #", path,
                     malformed_line);
    else if (r.bad_line)
        rc = lg_fail(err, EINVAL, "%s:%d: %s", path, r.bad_line, r.cause.text);
    else
        *config = r.config;
    free(r.line);
    fclose(r.file);
    return rc;
}
