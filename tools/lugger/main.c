/* The `lugger` command: finds the subcommand, runs it and prints its error. */
#include "core/launcher.h"
#include "core/suggest.h"
#include "tools/lugger/command.h"
#include "tools/lugger/output.h"

#include <stdlib.h>
#include <string.h>

/* In the order of --help. */
static const struct lg_command *const commands[] = {
    &lg_run_command,
    &lg_advise_command,
    &lg_status_command,
    &lg_doctor_command,
    &lg_bench_command,
    &lg_pingpong_command,
    nullptr,
};

static void print_overview(FILE *out)
{
    fputs("Usage: lugger COMMAND [FLAG...]\n\n"
          "One daemon on each node moves MPI messages while the ranks compute.\n\n"
          "Example:\n  mpirun -np 64 lugger run ./app\n\nCommands:\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'lugger COMMAND --help' lists a command's flags, and 'lugger --version' names the "
          "release.\n",
          out);
}

static const struct lg_command *find_command(const char *name, struct lg_error *err)
{
    struct lg_suggestion suggestion = {.typed = name};

    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
        lg_suggest(&suggestion, commands[i]->name);
    }
    lg_suggest(&suggestion, "--help");
    lg_suggest(&suggestion, "--version");
    if (suggestion.best)
        lg_error_set(err, EINVAL, "'%.80s' is no command; did you mean 'lugger %s'?", name,
                     suggestion.best);
    else if (strchr(name, '/') && name[0] != '-')
        lg_error_set(err, EINVAL, "'%.80s' is no command; did you mean 'lugger run %.80s'?", name,
                     name);
    else
        lg_error_set(err, EINVAL, "'%.80s' is no command; see 'lugger --help'", name);
    return nullptr;
}

/* What every rank of a job would say alike is said by the first alone. */
static bool is_first_rank(void)
{
    return lg_launcher_rank() == 0;
}

static void warn_of_stray_variable(void)
{
    struct lg_error note;

    if (!lg_settings_find_stray(&note))
        return;
    if (is_first_rank())
        fprintf(stderr, "lugger: %s\n", note.text);
    setenv(LG_STRAY_NAMED, "1", 1);
}

static int run_command(const struct lg_command *command, char **argv, struct lg_error *err)
{
    static struct lg_arguments arguments;
    const int rc = lg_command_parse(command, argv, &arguments, err);

    if (rc < 0)
        return rc;
    if (rc > 0) {
        if (is_first_rank())
            lg_command_print_help(command, stdout);
        return 0;
    }
    warn_of_stray_variable();
    return command->run(&arguments, err);
}

static int dispatch(char **argv, const struct lg_command **command, struct lg_error *err)
{
    const char *word = argv[1];
    const bool help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");

    if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
        puts("lugger " LG_VERSION);
        return 0;
    }
    if (help && !argv[2]) {
        print_overview(stdout);
        return 0;
    }
    *command = find_command(argv[help ? 2 : 1], err);
    if (!*command)
        return lg_error_result(err);
    if (!help)
        return run_command(*command, argv, err);
    lg_command_print_help(*command, stdout);
    return 0;
}

int main(int argc, char **argv)
{
    const struct lg_command *command = nullptr;
    struct lg_error err;
    int rc;

    if (argc < 2) {
        print_overview(stderr);
        return LG_EXIT_USAGE;
    }
    rc = dispatch(argv, &command, &err);
    if (rc == 0)
        rc = lg_output_close("-", stdout, &err);
    if (rc >= 0)
        return rc;
    fprintf(stderr, "lugger%s%s: %s\n", command ? " " : "", command ? command->name : "", err.text);
    return rc == -EINVAL ? LG_EXIT_USAGE : EXIT_FAILURE;
}
