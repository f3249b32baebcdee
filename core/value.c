#include "core/value.h"

#include "core/suggest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t"
#define MOST_QUANTITY (UINT64_C(1) << 62) /* Leaves room to add two, or one to the clock. */

struct unit {
    const char *name;
    uint64_t scale;
};

/* Largest first. The first name of each scale is the one that is printed. */
static const struct unit size_units[] = {
    {"T", LG_GIB << 10},
    {"TB", LG_GIB << 10},
    {"TiB", LG_GIB << 10},
    {"G", LG_GIB},
    {"GB", LG_GIB},
    {"GiB", LG_GIB},
    {"M", LG_MIB},
    {"MB", LG_MIB},
    {"MiB", LG_MIB},
    {"K", LG_KIB},
    {"KB", LG_KIB},
    {"KiB", LG_KIB},
    {"", 1},
    {"B", 1},
    {nullptr, 0},
};

static const struct unit time_units[] = {
    {"h", 3600 * LG_NS_PER_S},
    {"min", 60 * LG_NS_PER_S},
    {"m", 60 * LG_NS_PER_S},
    {"s", LG_NS_PER_S},
    {"sec", LG_NS_PER_S},
    {"", LG_NS_PER_S},
    {"ms", LG_NS_PER_MS},
    {"us", LG_NS_PER_US},
    {"ns", 1},
    {nullptr, 0},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The take_ functions move *text past what they accept. */
static bool take_number(const char **text, uint64_t most, uint64_t *number)
{
    const char *next = *text + strspn(*text, BLANKS);

    if (!is_digit(*next))
        return false;
    for (*number = 0; is_digit(*next); next++)
        if (ckd_mul(number, *number, 10) || ckd_add(number, *number, *next - '0') || *number > most)
            return false;
    *text = next;
    return true;
}

static bool take_mark(const char **text, char mark)
{
    *text += strspn(*text, BLANKS);
    if (**text != mark)
        return false;
    ++*text;
    return true;
}

/* "N" or "N-M". */
static bool take_range(const char **text, uint32_t most, struct lg_range *range)
{
    uint64_t low, high;

    if (!take_number(text, most, &low))
        return false;
    high = low;
    if (take_mark(text, '-') && !take_number(text, most, &high))
        return false;
    *range = (struct lg_range){(uint32_t)low, (uint32_t)high};
    return low <= high;
}

static bool parse_quantity(const char *text, const struct unit *unit, uint64_t *quantity)
{
    uint64_t whole, fraction = 0, denominator = 1;
    unsigned __int128 total;

    if (!take_number(&text, MOST_QUANTITY, &whole))
        return false;
    if (*text == '.')
        for (text++; is_digit(*text) && denominator < LG_NS_PER_S; text++, denominator *= 10)
            fraction = fraction * 10 + (uint64_t)(*text - '0');
    text += strspn(text, BLANKS);
    while (unit->name && lg_word_distance(text, unit->name) != 0)
        unit++;
    total = (unsigned __int128)whole * unit->scale +
            (unsigned __int128)fraction * unit->scale / denominator;
    if (!unit->name || total > MOST_QUANTITY)
        return false;
    *quantity = (uint64_t)total;
    return true;
}

static const char *format_quantity(uint64_t quantity, const struct unit *unit, char *text,
                                   size_t room)
{
    while (quantity % unit->scale != 0)
        unit++;
    snprintf(text, room, "%" PRIu64 "%s", quantity / unit->scale, quantity ? unit->name : "");
    return text;
}

int lg_parse_switch(const char *text, bool *on, struct lg_error *err)
{
    static const char *const words[] = {"no",   "yes", "off", "on",   "false",
                                        "true", "0",   "1",   nullptr};
    uint32_t index = 0;

    if (lg_parse_choice(text, words, &index, err) < 0)
        return lg_fail(err, EINVAL, "'%.60s' is neither yes nor no", text);
    *on = index % 2;
    return 0;
}

int lg_parse_count(const char *text, uint32_t *count, struct lg_error *err)
{
    const char *rest = text;
    uint64_t number;

    if (!take_number(&rest, INT32_MAX, &number) || *rest)
        return lg_fail(err, EINVAL, "'%.60s' is not a whole number from 0 to %d", text, INT32_MAX);
    *count = (uint32_t)number;
    return 0;
}

int lg_parse_size(const char *text, uint64_t *bytes, struct lg_error *err)
{
    if (!parse_quantity(text, size_units, bytes))
        return lg_fail(err, EINVAL, "'%.60s' is not a size; write one like 4096, 512M or 1.5G",
                       text);
    return 0;
}

int lg_parse_duration(const char *text, uint64_t *ns, struct lg_error *err)
{
    uint64_t quantity;

    if (!parse_quantity(text, time_units, &quantity) || quantity == 0)
        return lg_fail(err, EINVAL,
                       "'%.60s' is not a time above zero; write one like 500ms, 30s or 2min", text);
    *ns = quantity;
    return 0;
}

int lg_parse_ports(const char *text, struct lg_range *ports, struct lg_error *err)
{
    const char *rest = text;
    struct lg_range range = {0, 0};

    if (lg_word_distance(text, "any") != 0 &&
        (!take_range(&rest, UINT16_MAX, &range) || *rest || range.low == 0))
        return lg_fail(err, EINVAL,
                       "'%.60s' is not a range of ports from 1 to 65535; write one like "
                       "50000-50100, or 'any'",
                       text);
    *ports = range;
    return 0;
}

int lg_parse_cpus(const char *text, cpu_set_t *cpus, struct lg_error *err)
{
    const char *rest = text;
    struct lg_range range;
    cpu_set_t set;

    CPU_ZERO(&set);
    while (*rest) {
        if (!take_range(&rest, CPU_SETSIZE - 1, &range))
            return lg_fail(err, EINVAL,
                           "'%.60s' is not a list of CPUs below %d; write one like 2,4-5", text,
                           CPU_SETSIZE);
        for (uint32_t cpu = range.low; cpu <= range.high; cpu++)
            CPU_SET(cpu, &set);
        take_mark(&rest, ',');
    }
    *cpus = set;
    return 0;
}

int lg_parse_choice(const char *text, const char *const *words, uint32_t *index,
                    struct lg_error *err)
{
    char choices[LG_ERROR_BYTES];

    for (uint32_t i = 0; words[i]; i++) {
        if (lg_word_distance(text, words[i]) == 0) {
            *index = i;
            return 0;
        }
    }
    return lg_fail(err, EINVAL, "'%.60s' is not one of %s", text,
                   lg_format_set(UINT32_MAX, words, choices, sizeof(choices)));
}

int lg_parse_set(const char *text, const char *const *words, uint32_t *bits, struct lg_error *err)
{
    static const char separators[] = "," BLANKS;
    uint32_t set = 0, index = 0;

    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        char word[64];

        snprintf(word, sizeof(word), "%.*s", (int)length, text);
        text += length;
        if (lg_word_distance(word, "all") == 0) {
            for (index = 0; words[index]; index++)
                set |= 1U << index;
        } else if (lg_word_distance(word, "none") != 0) {
            if (lg_parse_choice(word, words, &index, err) < 0)
                return lg_error_result(err);
            set |= 1U << index;
        }
    }
    *bits = set;
    return 0;
}

const char *lg_format_size(uint64_t bytes, char *text, size_t room)
{
    return format_quantity(bytes, size_units, text, room);
}

const char *lg_format_duration(uint64_t ns, char *text, size_t room)
{
    return format_quantity(ns, time_units, text, room);
}

static void append_item(char *text, size_t room, const char *item)
{
    const size_t used = strlen(text);

    snprintf(text + used, room - used, "%s%s", used ? "," : "", item);
}

const char *lg_format_cpus(const cpu_set_t *cpus, char *text, size_t room)
{
    text[0] = '\0';
    for (unsigned last = 0; last < CPU_SETSIZE; last++) {
        const unsigned first = last;
        char item[32];

        if (!CPU_ISSET(first, cpus))
            continue;
        while (CPU_ISSET(last + 1, cpus))
            last++;
        if (first == last)
            snprintf(item, sizeof(item), "%u", first);
        else
            snprintf(item, sizeof(item), "%u-%u", first, last);
        append_item(text, room, item);
    }
    return text;
}

const char *lg_format_set(uint32_t bits, const char *const *words, char *text, size_t room)
{
    text[0] = '\0';
    for (uint32_t i = 0; words[i]; i++)
        if (bits & (1U << i))
            append_item(text, room, words[i]);
    if (!text[0])
        append_item(text, room, "none");
    return text;
}
