/* What a subcommand of `lugger` declares. Its parsing and its --help both come from this. */
#pragma once

#include "core/settings.h"

#include <stdio.h>

#define LG_MOST_OPTIONS 24
#define LG_EXIT_USAGE 2

struct lg_option {
    const char *name;  /* Without the dashes. */
    char letter;       /* Or 0. */
    const char *value; /* Such as "FILE", or nullptr if it takes none. "A B" takes two. */
    const char *help;
};

struct lg_arguments {
    /* By index in the command's options: nullptr if not given, and "" for one without a value. */
    const char *values[LG_MOST_OPTIONS];
    const char *second_value; /* Of the one option that takes two. */
    /* Defaults, then variables, then flags. The flags are exported as variables too. */
    struct lg_settings settings;
    char **operands; /* What follows the options, up to a nullptr. */
};

struct lg_command {
    const char *name;
    const char *summary;     /* One line, for the list of commands. */
    const char *operands;    /* Such as "PROGRAM [ARGUMENT...]", or nullptr if it takes none. */
    const char *description; /* Whole lines for --help, or nullptr. */
    const char *example;
    const struct lg_option *options; /* Up to one without a name, or nullptr. */
    unsigned scopes;                 /* enum lg_scope bits: the settings that it has flags for. */
    /* Returns the exit status, or a negative errno value and a message. The caller prints that and
     * exits with LG_EXIT_USAGE for -EINVAL, else with 1. */
    int (*run)(const struct lg_arguments *arguments, struct lg_error *err);
};

/* The commands, each defined beside its code and listed in main.c. */
extern const struct lg_command lg_run_command;
extern const struct lg_command lg_advise_command;
extern const struct lg_command lg_bench_command;
extern const struct lg_command lg_pingpong_command;
extern const struct lg_command lg_status_command;
extern const struct lg_command lg_doctor_command;

/* `argv` is the whole command line. Options end at the first operand, or at "--". Returns 1 if
 * they ask for help. */
int lg_command_parse(const struct lg_command *command, char **argv, struct lg_arguments *arguments,
                     struct lg_error *err);

void lg_command_print_help(const struct lg_command *command, FILE *out);

/* Reads the value of the flag `name`, a whole number from `least` to `most`, which is at most
 * INT32_MAX. If `text` is nullptr, *number keeps its default. */
int lg_command_count(const char *name, const char *text, uint32_t least, uint32_t most,
                     uint32_t *number, struct lg_error *err);
