/* luggerd: the node's service, or a job's engine. */
#include "daemon/engine/main.h"
#include "daemon/service/log.h"
#include "daemon/service/service.h"
#include "daemon/service/spawner.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#define EXIT_USAGE 2

static int print_help(const struct lg_settings *defaults)
{
    printf(
        "Usage: luggerd [FLAG...]\n\n"
        "The node service. It gives jobs the administrator's settings, and starts their engines\n"
        "on reserved CPUs. It is optional: without it, each job starts its own engine.\n\n"
        "Example:\n  systemctl enable --now luggerd.socket\n\nFlags:\n"
        "  -c, --config FILE          Read FILE instead of " LG_CONFIG_PATH ".\n"
        "  -t, --check-config [FILE]  Print the file's settings or its first mistake, and exit.\n"
        "  -s, --socket PATH          Listen there instead of on %s.\n"
        "  -V, --version              Name the release.\n"
        "  -h, --help                 Show this text.\n",
        defaults->service_socket);
    return 0;
}

static int check_config(const struct lg_service_options *options)
{
    struct lg_settings config;
    struct lg_error err;

    if (lg_service_read_config(options, &config, &err) < 0) {
        lg_log(LOG_ERR, "%s", err.text);
        return EX_CONFIG;
    }
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, LG_SCOPE_CONFIG));) {
        char value[LG_VALUE_BYTES];

        lg_setting_format(s, &config, value);
        printf("%s%s =%s%s\n", lg_setting_is_given(s, &config) ? "" : "#", s->name,
               value[0] ? " " : "", value);
    }
    return 0;
}

static int run_service(const struct lg_service_options *options)
{
    struct lg_error err;

    if (lg_service_run(options, &err) == 0)
        return 0;
    lg_log(LOG_ERR, "%s", err.text);
    return err.code == EINVAL ? EX_CONFIG : EXIT_FAILURE;
}

static int run_command_line(int argc, char **argv)
{
    static const struct option flags[] = {
        {"config", required_argument, nullptr, 'c'},
        {"check-config", optional_argument, nullptr, 't'},
        {"socket", required_argument, nullptr, 's'},
        {"version", no_argument, nullptr, 'V'},
        {"help", no_argument, nullptr, 'h'},
        {nullptr, 0, nullptr, 0},
    };
    static struct lg_settings defaults;
    struct lg_service_options options = {.socket_path = defaults.service_socket};
    bool only_check = false;
    int flag;

    lg_settings_defaults(&defaults);
    while ((flag = getopt_long(argc, argv, "c:ts:Vh", flags, nullptr)) != -1 && flag != '?') {
        if (flag == 'h')
            return print_help(&defaults);
        if (flag == 'V')
            return puts("luggerd " LG_VERSION) < 0;
        only_check |= flag == 't';
        if (flag == 's')
            options.socket_path = optarg;
        else if (optarg)
            options.config_path = optarg;
    }
    if (flag == -1 && only_check && optind < argc)
        options.config_path = argv[optind++];
    if (flag == -1 && optind == argc)
        return only_check ? check_config(&options) : run_service(&options);
    if (flag == -1)
        fprintf(stderr, "luggerd: unexpected '%s'\n", argv[optind]);
    fputs("See 'luggerd --help'.\n", stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static struct lg_settings policy;

    if (argc == 2 && strcmp(argv[1], "--engine") == 0)
        return lg_engine_main(LG_CONTROL_FD, nullptr);
    if (argc == 3 && strcmp(argv[1], LG_SPAWN_FLAG) == 0)
        return lg_spawn_enter(argv[2], &policy) ? lg_engine_main(LG_CONTROL_FD, &policy)
                                                : EXIT_FAILURE;
    return run_command_line(argc, argv);
}
