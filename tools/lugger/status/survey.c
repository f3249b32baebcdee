#include "core/control.h"
#include "core/process.h"
#include "core/service.h"
#include "tools/lugger/status/status.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKETS "/proc/net/unix"
#define ANSWER_TIMEOUT_NS (2 * LG_NS_PER_S) /* For all engines together. */
#define LEAST_WAIT_NS (50 * LG_NS_PER_MS)
#define MOST_REPORT_BYTES (32 * LG_MIB)

struct survey {
    json_t *engines;
    const json_t *previous;
    double now_s; /* Since boot. */
    uint64_t deadline_ns;
    unsigned hidden;
};

static json_t *describe_service(const char *path)
{
    char release[LG_RELEASE_BYTES];
    struct lg_settings config;
    struct lg_error err;
    const int rc = lg_service_describe(path, ANSWER_TIMEOUT_NS, release, &config, &err);

    if (rc == -ENOENT)
        return json_pack("{ss}", "state", "absent");
    if (rc < 0)
        return json_pack("{ss so}", "state", "failing", "error", lg_json_text(err.text));
    return json_pack("{ss so ss}", "state", "running", "release", lg_json_text(release),
                     "reserved_cpus", config.reserved_cpus);
}

/* Reading anything but a memfd, the only kind of file with seals, could block. */
static json_t *read_report(int fd, struct lg_error *err)
{
    struct stat file;
    json_t *report = nullptr;
    char *text = nullptr;

    if (fcntl(fd, F_GET_SEALS) >= 0 && fstat(fd, &file) == 0 &&
        (uint64_t)file.st_size <= MOST_REPORT_BYTES && (text = malloc(file.st_size + 1)) &&
        pread(fd, text, file.st_size, 0) == file.st_size)
        report = json_loadb(text, file.st_size, 0, nullptr);
    free(text);
    if (json_is_object(report))
        return report;
    json_decref(report);
    lg_error_set(err, EPROTO, "its report is malformed");
    return nullptr;
}

static json_t *ask_engine(int fd, uint64_t timeout_ns, struct lg_error *err)
{
    struct lg_control_message question = {.type = LG_CONTROL_STATUS};
    struct lg_control_message answer = {.type = LG_CONTROL_STATUS, .fd_count = 1};
    json_t *report;

    if (lg_control_send(fd, &question, err) < 0 ||
        lg_control_expect(fd, &answer, timeout_ns, err) < 0)
        return nullptr;
    report = read_report(answer.fds[0], err);
    lg_control_close_fds(&answer);
    return report;
}

static double cpu_percent(const struct survey *s, pid_t pid, double cpu_s, double age_s)
{
    const json_t *before;
    size_t i;

    json_array_foreach(json_object_get(s->previous, "engines"), i, before) {
        if (lg_number_in(before, "pid") == pid) {
            cpu_s -= json_number_value(json_object_get(before, "cpu_seconds"));
            age_s -= json_number_value(json_object_get(before, "age_seconds"));
            break;
        }
    }
    return age_s > 0 && cpu_s > 0 ? 100 * (cpu_s < age_s ? cpu_s / age_s : 1) : 0;
}

/* What the kernel says replaces what the report claims. */
static void add_process(const struct survey *s, const struct ucred *who,
                        const struct lg_process *process, json_t *engine)
{
    const struct passwd *user = getpwuid(who->uid);
    const double cpu_s = (double)process->cpu_ns / LG_NS_PER_S;
    const double age_s = s->now_s - (double)process->start_ticks / (double)sysconf(_SC_CLK_TCK);
    char cpu_list[LG_VALUE_BYTES] = "";
    cpu_set_t cpus;

    if (sched_getaffinity(who->pid, sizeof(cpus), &cpus) == 0)
        lg_format_cpus(&cpus, cpu_list, sizeof(cpu_list));
    json_object_update_new(
        engine, json_pack("{si sI so ss sf sf sf sI}", "pid", who->pid, "uid", (json_int_t)who->uid,
                          "user", user ? lg_json_text(user->pw_name) : json_sprintf("%u", who->uid),
                          "cpus", cpu_list, "age_seconds", age_s, "cpu_seconds", cpu_s,
                          "cpu_percent", cpu_percent(s, who->pid, cpu_s, age_s), "resident_bytes",
                          (json_int_t)process->resident_bytes));
}

static void add_engine(struct survey *s, int fd, const struct ucred *who)
{
    const uint64_t now_ns = lg_now_ns();
    struct lg_process process = {};
    struct lg_error err = {};
    json_t *engine;

    /* /proc may hide it, or it may be in another PID namespace. */
    if (lg_process_read(who->pid, &process) && process.state == 'T')
        engine = json_pack("{ss ss}", "state", "stopped", "error",
                           "it is stopped; its job goes on when it gets SIGCONT");
    else
        engine = ask_engine(fd, lg_max(s->deadline_ns, now_ns + LEAST_WAIT_NS) - now_ns, &err);
    if (!engine && (err.code == EPIPE || err.code == ECONNRESET))
        return; /* Its job has just ended. */
    if (!engine)
        engine = json_pack("{ss so}", "state", "silent", "error",
                           lg_json_text(err.code == ETIMEDOUT ? "it does not answer" : err.text));
    add_process(s, who, &process, engine);
    json_array_append_new(s->engines, engine);
}

static void visit_socket(struct survey *s, uint64_t name)
{
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    const socklen_t address_bytes = lg_control_address(name, &address);
    struct ucred who;
    socklen_t who_bytes = sizeof(who);

    if (fd < 0)
        return;
    if (connect(fd, &address, address_bytes) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &who_bytes) == 0) {
        if (geteuid() == 0 || geteuid() == who.uid)
            add_engine(s, fd, &who);
        else
            s->hidden++;
    }
    close(fd);
}

/* The names of the listening sockets, as a set: accepted ones repeat their listener's. */
static json_t *find_sockets(struct lg_error *err)
{
    FILE *sockets = fopen(SOCKETS, "re");
    json_t *names;
    char line[512];

    if (!sockets) {
        lg_error_set(err, EIO, "cannot read " SOCKETS ", which lists the engines: %m");
        return nullptr;
    }
    names = json_object();
    while (fgets(line, sizeof(line), sockets)) {
        char name[17];
        const char *path = strstr(line, " @" LG_SOCKET_PREFIX);

        if (path && sscanf(path, " @" LG_SOCKET_PREFIX "%16[0-9a-f]", name) == 1)
            json_object_set_new(names, name, json_null());
    }
    fclose(sockets);
    return names;
}

static int lower_pid_first(const void *left, const void *right)
{
    const json_int_t a = lg_number_in(*(json_t *const *)left, "pid");
    const json_int_t b = lg_number_in(*(json_t *const *)right, "pid");

    return (a > b) - (a < b);
}

static json_t *sorted(json_t *engines)
{
    const size_t count = json_array_size(engines);
    json_t **order = calloc(count + 1, sizeof(json_t *)), *result;

    if (!order)
        return engines;
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(engines, i);
    qsort(order, count, sizeof(json_t *), lower_pid_first);
    result = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(result, order[i]);
    free(order);
    json_decref(engines);
    return result;
}

int lg_survey(const char *service_socket, const json_t *previous, json_t **survey,
              struct lg_error *err)
{
    json_t *names = find_sockets(err), *unused;
    struct survey s = {.previous = previous, .deadline_ns = lg_now_ns() + ANSWER_TIMEOUT_NS};
    char host[256] = "";
    struct timespec now;
    const char *name;

    if (!names)
        return lg_error_result(err);
    clock_gettime(CLOCK_BOOTTIME, &now);
    s.now_s = (double)now.tv_sec + (double)now.tv_nsec / LG_NS_PER_S;
    s.engines = json_array();
    json_object_foreach(names, name, unused)
        visit_socket(&s, strtoull(name, nullptr, 16));
    json_decref(names);
    gethostname(host, sizeof(host) - 1);
    *survey = lg_json_document("status", 1);
    json_object_update_new(*survey,
                           json_pack("{so so so si}", "host", lg_json_text(host), "service",
                                     describe_service(service_socket), "engines", sorted(s.engines),
                                     "engines_of_other_users", s.hidden));
    return 0;
}
