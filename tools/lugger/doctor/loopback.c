/* A whole job in small: two ranks, each with an engine, whose messages cross the fabric. */
#include "client/session.h"
#include "tools/lugger/doctor/doctor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ROUNDS 200
#define LARGE_BYTES LG_MIB

struct side {
    const struct lg_settings *settings;
    int32_t rank;
    int ends[2]; /* Of a socket pair, by rank. */
};

static int32_t allgather(const void *mine, void *all, uint64_t bytes, void *arg)
{
    const struct side *side = arg;
    const int fd = side->ends[side->rank];

    memmove((char *)all + side->rank * bytes, mine, bytes);
    return send(fd, mine, bytes, MSG_NOSIGNAL) != (ssize_t)bytes ||
           recv(fd, (char *)all + !side->rank * bytes, bytes, MSG_WAITALL) != (ssize_t)bytes;
}

/* Rank 0 sends `out`, and rank 1 returns it. */
static int bounce(lugger_t *job, const void *out, void *back, uint64_t bytes)
{
    if (lugger_rank(job) == 0)
        return lugger_send(job, out, bytes, 1, 0) || lugger_recv(job, back, bytes, 1, 0, nullptr);
    return lugger_recv(job, back, bytes, 0, 0, nullptr) || lugger_send(job, back, bytes, 0, 0);
}

static int play(lugger_t *job, struct lg_error *out)
{
    static uint32_t sent[LARGE_BYTES / 4], returned[LARGE_BYTES / 4];
    uint64_t best_ns = LG_NEVER;
    int failed;

    for (size_t i = 0; i < LG_COUNT(sent); i++)
        sent[i] = (uint32_t)i + 1;
    failed = bounce(job, sent, returned, sizeof(sent));
    for (int round = 0; round < ROUNDS && !failed; round++) {
        const uint64_t start_ns = lg_now_ns();

        failed = bounce(job, sent, returned, 8);
        best_ns = lg_min(best_ns, lg_now_ns() - start_ns);
    }
    if (failed)
        return lg_fail(out, EIO, "%s", lugger_last_error());
    if (memcmp(sent, returned, sizeof(sent)) != 0)
        return lg_fail(out, EIO, "a message came back changed");
    snprintf(out->text, sizeof(out->text),
             "two engines carried 1 MiB intact over %s, and 8 bytes in %.1f us at best",
             lugger_provider(job), (double)best_ns / 2 / LG_NS_PER_US);
    return 0;
}

static int try_rank(const void *arg, struct lg_error *out)
{
    const struct side *side = arg;
    const struct lg_start start = {side->rank, 2, allgather, .arg = (void *)side};
    struct lg_settings settings = *side->settings;
    lugger_t *job;
    int rc;

    close(side->ends[!side->rank]);
    lg_settings_set(&settings, "ranks-per-engine", "1", out);
    if (lg_session_start(&start, &settings, &job) < 0)
        return lg_fail(out, EIO, "%s", lugger_last_error());
    rc = play(job, out);
    if (rc == 0 && lg_session_end(job) < 0)
        return lg_fail(out, EIO, "%s", lugger_last_error());
    return rc;
}

void lg_check_ping_pong(struct lg_doctor *doctor)
{
    struct side side = {.settings = &doctor->settings};
    struct lg_error results[2];
    struct lg_attempt attempts[2];
    int rc;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, side.ends) < 0) {
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM, "raise `ulimit -n`", "cannot make a socket: %m");
        return;
    }
    for (side.rank = 0; side.rank < 2; side.rank++)
        attempts[side.rank] = lg_attempt_start(try_rank, &side);
    close(side.ends[0]);
    close(side.ends[1]);
    rc = lg_attempt_finish(attempts[0], &results[0]);
    if (lg_attempt_finish(attempts[1], &results[1]) == 0 && rc == 0)
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "%s", results[0].text);
    else
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM,
                       "mend the findings above first; FI_LOG_LEVEL=warn shows libfabric's view",
                       "%s", results[rc == 0].text);
}
