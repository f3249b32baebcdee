#include "tools/lugger/command.h"

#include "core/suggest.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FLAGS (LG_MOST_OPTIONS + 64 + 1)
#define FIRST_CODE 256 /* getopt_long returns this plus a flag's index for its long form. */
#define HELP_COLUMN 32
#define HELP_WIDTH 100

/* A command's own options, then those of its settings, then --help. */
struct flags {
    struct lg_option options[MOST_FLAGS];
    const struct lg_setting *settings[MOST_FLAGS]; /* nullptr for the others. */
    size_t count;
};

static void collect_flags(const struct lg_command *command, struct flags *flags)
{
    *flags = (struct flags){.count = 0};
    for (const struct lg_option *option = command->options; option && option->name; option++)
        flags->options[flags->count++] = *option;
    assert(flags->count <= LG_MOST_OPTIONS);
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, command->scopes));) {
        const char letter = strcmp(s->name, "provider") == 0 ? 'p' : 0; /* As in fi_pingpong. */

        flags->settings[flags->count] = s;
        flags->options[flags->count++] = (struct lg_option){s->name, letter, s->argument, s->help};
    }
    flags->options[flags->count++] = (struct lg_option){"help", 'h', nullptr, "Show this text."};
}

static void describe_for_getopt(const struct flags *flags, struct option *names, char *letters)
{
    letters = stpcpy(letters, "+:");
    for (size_t i = 0; i < flags->count; i++) {
        const struct lg_option *option = &flags->options[i];
        const int bare = flags->settings[i] ? optional_argument : no_argument;

        names[i] = (struct option){option->name, option->value ? required_argument : bare, nullptr,
                                   FIRST_CODE + (int)i};
        if (option->letter) {
            *letters++ = option->letter;
            letters = stpcpy(letters, option->value ? ":" : "");
        }
    }
}

/* The index of the flag with this code from getopt_long, or flags->count. */
static size_t index_of(const struct flags *flags, int code)
{
    size_t i = 0;

    if (code >= FIRST_CODE)
        return (size_t)(code - FIRST_CODE);
    while (i < flags->count && (!code || flags->options[i].letter != code))
        i++;
    return i;
}

/* getopt_long takes abbreviations, which a later release's new flag would break. */
static bool is_abbreviated(const char *word, const struct lg_option *option)
{
    return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") != strlen(option->name);
}

static int refuse_unknown(const struct lg_command *command, const struct flags *flags,
                          const char *word, struct lg_error *err)
{
    const char *name = word + strspn(word, "-");
    char typed[64];
    struct lg_suggestion suggestion = {.typed = typed};

    snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(name, "="), name);
    for (size_t i = 0; i < flags->count; i++)
        lg_suggest(&suggestion, flags->options[i].name);
    if (suggestion.best)
        return lg_fail(err, EINVAL, "unknown flag '%.80s'; did you mean --%s?", word,
                       suggestion.best);
    return lg_fail(err, EINVAL, "unknown flag '%.80s'; see 'lugger %s --help'", word,
                   command->name);
}

static int export_setting(const struct lg_setting *setting, const char *value,
                          struct lg_settings *settings, struct lg_error *err)
{
    char variable[LG_SETTING_NAME_BYTES];

    if (lg_settings_set(settings, setting->name, value, err) < 0)
        return lg_error_result(err);
    if (setenv(lg_setting_variable(setting, variable), value ? value : "yes", 1) < 0)
        return lg_fail(err, ENOMEM, "cannot set %s: %m", variable);
    return 0;
}

static int take_second_value(const struct lg_option *option, struct lg_arguments *arguments,
                             struct lg_error *err)
{
    if (!*arguments->operands || strncmp(*arguments->operands, "--", 2) == 0)
        return lg_fail(err, EINVAL, "--%s needs two values: %s", option->name, option->value);
    arguments->second_value = *arguments->operands++;
    optind++;
    return 0;
}

/* Takes what getopt_long made of `word`. Returns 1 for --help. */
static int take_flag(const struct lg_command *command, const struct flags *flags, int code,
                     const char *word, struct lg_arguments *arguments, struct lg_error *err)
{
    const size_t i = index_of(flags, code == '?' || code == ':' ? optopt : code);
    const struct lg_option *option = &flags->options[i];

    if (i == flags->count || is_abbreviated(word, option))
        return refuse_unknown(command, flags, word, err);
    if (code == ':' || (optarg && optarg == arguments->operands[-1] && !strncmp(optarg, "--", 2)))
        return lg_fail(err, EINVAL, "--%s needs a value: %s", option->name, option->value);
    if (code == '?')
        return lg_fail(err, EINVAL, "--%s takes no value", option->name);
    if (i == flags->count - 1)
        return 1;
    if (flags->settings[i])
        return export_setting(flags->settings[i], optarg, &arguments->settings, err);
    arguments->values[i] = optarg ? optarg : "";
    return option->value && strchr(option->value, ' ') ? take_second_value(option, arguments, err)
                                                       : 0;
}

int lg_command_parse(const struct lg_command *command, char **argv, struct lg_arguments *arguments,
                     struct lg_error *err)
{
    struct option names[MOST_FLAGS + 1] = {{}};
    char letters[2 * MOST_FLAGS + 3] = "", **words = argv + 1;
    struct flags flags;
    int count = 0, rc = 0;

    *arguments = (struct lg_arguments){.operands = words + 1};
    lg_settings_defaults(&arguments->settings);
    collect_flags(command, &flags);
    describe_for_getopt(&flags, names, letters);
    while (words[count])
        count++;
    for (optind = 0; rc == 0;) {
        const char *word = *arguments->operands;
        const int code = getopt_long(count, words, letters, names, nullptr);

        arguments->operands = words + optind;
        if (code == -1)
            break;
        rc = take_flag(command, &flags, code, word, arguments, err);
    }
    if (rc != 0)
        return rc;
    if (*arguments->operands && !command->operands)
        return lg_fail(err, EINVAL, "unexpected '%.80s'; see 'lugger %s --help'",
                       *arguments->operands, command->name);
    return lg_settings_from_environment(&arguments->settings, err);
}

/* Prints `text` from HELP_COLUMN on, broken at spaces. */
static void print_wrapped(const char *text, int column, FILE *out)
{
    while (*text) {
        int length = (int)strlen(text);

        if (length > HELP_WIDTH - HELP_COLUMN)
            for (length = HELP_WIDTH - HELP_COLUMN; length > 1 && text[length] != ' ';)
                length--;
        fprintf(out, "%*s%.*s\n", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length,
                text);
        text += length + (text[length] == ' ');
        column = 0;
    }
}

static void print_flag(const struct lg_option *option, FILE *out)
{
    const int column =
        option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");

    print_wrapped(option->help,
                  column + fprintf(out, "--%s%s%s", option->name, option->value ? " " : "",
                                   option->value ? option->value : ""),
                  out);
}

void lg_command_print_help(const struct lg_command *command, FILE *out)
{
    struct flags flags;

    collect_flags(command, &flags);
    fprintf(out, "Usage: lugger %s [FLAG...]%s%s\n\n%s\n%s\nExample:\n  %s\n\nFlags:\n",
            command->name, command->operands ? " " : "", command->operands ? command->operands : "",
            command->summary, command->description ? command->description : "", command->example);
    for (size_t i = 0; i < flags.count; i++)
        if (!flags.settings[i])
            print_flag(&flags.options[i], out);
    if (command->scopes)
        fputs("\nSettings, each also a variable such as LUGGER_PROVIDER:\n", out);
    for (size_t i = 0; i < flags.count; i++)
        if (flags.settings[i])
            print_flag(&flags.options[i], out);
}

int lg_command_count(const char *name, const char *text, uint32_t least, uint32_t most,
                     uint32_t *number, struct lg_error *err)
{
    uint32_t value = 0;

    if (!text)
        return 0;
    if (lg_parse_count(text, &value, err) < 0 || value < least || value > most)
        return lg_fail(err, EINVAL, "--%s: '%.60s' is not a whole number from %u to %u", name, text,
                       least, most);
    *number = value;
    return 0;
}
