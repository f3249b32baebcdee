#include "tools/measure/pmi.h"

#include "core/value.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define LINE_BYTES 1024
#define PIECE_BYTES 256 /* As text, a piece and its command fit in a line. */

/* Sends one line and reads the answer, which holds fields such as " rc=0". */
__attribute__((format(printf, 3, 4))) static int ask(struct lg_pmi *pmi, char answer[LINE_BYTES],
                                                     const char *format, ...)
{
    const char *code;
    va_list args;
    int length;

    va_start(args, format);
    length = vsnprintf(answer, LINE_BYTES, format, args);
    va_end(args);
    if (length < 0 || length >= LINE_BYTES)
        return -EMSGSIZE;
    if (send(pmi->fd, answer, length, MSG_NOSIGNAL) != length)
        return -ECONNABORTED;
    if (!fgets(answer, LINE_BYTES, pmi->in))
        return ferror(pmi->in) && errno == EAGAIN ? -ETIMEDOUT : -ECONNABORTED;
    code = strstr(answer, " rc=");
    return code && code[4] != '0' ? -ECONNABORTED : 0;
}

static bool read_variable(const char *name, int32_t *number)
{
    const char *text = getenv(name);
    struct lg_error unused;
    uint32_t value;

    if (!text || lg_parse_count(text, &value, &unused) < 0 || value > INT32_MAX)
        return false;
    *number = (int32_t)value;
    return true;
}

int lg_pmi_open(struct lg_pmi *pmi, uint64_t timeout_ns, struct lg_error *err)
{
    const struct timeval timeout = {(time_t)(timeout_ns / LG_NS_PER_S),
                                    (long)(timeout_ns % LG_NS_PER_S / LG_NS_PER_US)};
    char answer[LINE_BYTES];
    const char *space;

    *pmi = (struct lg_pmi){.fd = -1};
    if (!read_variable("PMI_FD", &pmi->fd) || !read_variable("PMI_RANK", &pmi->rank) ||
        !read_variable("PMI_SIZE", &pmi->size) || pmi->rank >= pmi->size ||
        setsockopt(pmi->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        fcntl(pmi->fd, F_SETFD, FD_CLOEXEC) < 0 || !(pmi->in = fdopen(pmi->fd, "r")))
        return lg_fail(err, ENODEV, "PMI_FD, PMI_RANK and PMI_SIZE describe no running launcher");
    if (ask(pmi, answer, "cmd=init pmi_version=1 pmi_subversion=1\n") < 0 ||
        ask(pmi, answer, "cmd=get_my_kvsname\n") < 0 || !(space = strstr(answer, " kvsname=")) ||
        sscanf(space, " kvsname=%256s", pmi->space) != 1) {
        fclose(pmi->in);
        return lg_fail(err, ENODEV, "the launcher does not answer in version 1 of PMI");
    }
    return 0;
}

/* A value is text: two letters from 'a' to 'p' for each byte. */
static int put_piece(struct lg_pmi *pmi, const uint8_t *data, uint64_t at, uint64_t bytes)
{
    char answer[LINE_BYTES], text[2 * PIECE_BYTES + 1] = "";

    for (uint64_t i = 0; i < bytes; i++) {
        text[2 * i] = (char)('a' + (data[at + i] >> 4));
        text[2 * i + 1] = (char)('a' + (data[at + i] & 15));
    }
    return ask(pmi, answer, "cmd=put kvsname=%s key=lugger-%u-%d-%" PRIu64 " value=%s\n",
               pmi->space, pmi->exchanges, pmi->rank, at, text);
}

static int get_piece(struct lg_pmi *pmi, int32_t rank, uint8_t *data, uint64_t at, uint64_t bytes)
{
    char answer[LINE_BYTES];
    const int rc = ask(pmi, answer, "cmd=get kvsname=%s key=lugger-%u-%d-%" PRIu64 "\n", pmi->space,
                       pmi->exchanges, rank, at);
    const char *text = strstr(answer, " value=");

    if (rc < 0)
        return rc;
    if (!text || strspn(text += strlen(" value="), "abcdefghijklmnop") != 2 * bytes)
        return -EPROTO;
    for (uint64_t i = 0; i < bytes; i++)
        data[at + i] = (uint8_t)((text[2 * i] - 'a') << 4 | (text[2 * i + 1] - 'a'));
    return 0;
}

int32_t lg_pmi_allgather(const void *mine, void *all, uint64_t bytes, void *arg)
{
    struct lg_pmi *pmi = arg;
    char answer[LINE_BYTES];
    int rc = 0;

    pmi->exchanges++;
    for (uint64_t at = 0; at < bytes && rc == 0; at += PIECE_BYTES)
        rc = put_piece(pmi, mine, at, lg_min(bytes - at, PIECE_BYTES));
    if (rc == 0)
        rc = ask(pmi, answer, "cmd=barrier_in\n");
    for (int32_t rank = 0; rank < pmi->size; rank++)
        for (uint64_t at = 0; at < bytes && rc == 0; at += PIECE_BYTES)
            rc = get_piece(pmi, rank, (uint8_t *)all + rank * bytes, at,
                           lg_min(bytes - at, PIECE_BYTES));
    return rc;
}

void lg_pmi_close(struct lg_pmi *pmi)
{
    char answer[LINE_BYTES];

    ask(pmi, answer, "cmd=finalize\n");
    fclose(pmi->in);
}
