#include "tests/fuzz/bench.h"

#include "core/progress.h"
#include "core/receive.h"
#include "core/send.h"
#include "daemon/fabric/fabric.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECEIVES 3
#define RECEIVE_BYTES 100
#define SEND_BYTES (2 * LG_MIB)
#define PASSES 20

static struct {
    struct lg_node node;
    struct lg_engine engine;
    struct lg_transfer posted[64];
    size_t posted_count;
    struct lg_completion due;
    char *buffers[RECEIVES]; /* From malloc(), so that the sanitizer guards them. */
} bench;

static int add_peer(struct lg_fabric *, uint32_t peer, const uint8_t *, struct lg_error *)
{
    assert(peer == 1);
    return 0;
}

static int send_nowhere(struct lg_fabric *, uint32_t peer, const struct lg_transfer *transfer,
                        struct lg_error *)
{
    assert(peer == 1 && transfer->bytes <= sizeof(struct lg_frame) + LG_RECORD_MOST);
    return 1;
}

static int post(struct lg_fabric *, const struct lg_transfer *transfer, struct lg_error *)
{
    bench.posted[bench.posted_count++] = *transfer;
    return 0;
}

static int poll_due(struct lg_fabric *, struct lg_completion *out, int, struct lg_error *)
{
    *out = bench.due;
    bench.due.received = false;
    return out->received;
}

static struct lugger_request *new_request(void)
{
    const lg_ref ref = lg_heap_alloc(bench.node.heap, sizeof(struct lugger_request));

    return memset(lg_at(bench.node.heap, ref), 0, sizeof(struct lugger_request));
}

static void start_operations(struct lg_rank *rank)
{
    static char sent[SEND_BYTES];
    const struct lg_buffer buffer = lg_contiguous(sent, sizeof(sent));

    for (int32_t i = 0; i < RECEIVES; i++) {
        struct lugger_request *receive = new_request();

        receive->kind = LG_REQUEST_RECEIVE;
        receive->key = (struct lg_key){0, i ? LUGGER_ANY_SOURCE : 2, i ? i - 2 : 0};
        receive->buffer = lg_contiguous(bench.buffers[i] = malloc(RECEIVE_BYTES), RECEIVE_BYTES);
        lg_receive_post(rank, receive);
    }
    lg_send_start(rank, &(struct lg_send){.buffer = &buffer, .to = 2, .synchronous = true},
                  new_request());
}

struct lg_engine *bench_open(void)
{
    static const struct lg_place places[] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    static struct lg_fabric fabric = {.most_bytes = SIZE_MAX,
                                      .add_peer = add_peer,
                                      .send = send_nowhere,
                                      .receive = post,
                                      .poll = poll_due};
    struct lg_error err;
    const int fd = lg_node_create(places, LG_COUNT(places), 0, 64 * LG_MIB, 4 * LG_KIB, &err);

    memset(&bench, 0, sizeof(bench));
    if (fd < 0 || lg_node_open(&bench.node, fd, &err) < 0 ||
        lg_engine_open(&bench.engine, &bench.node, &fabric, &BENCH_KEY, LG_NS_PER_S, &err) < 0)
        abort();
    close(fd);
    lg_store(&bench.node.pressed[0], 1); /* The send then holds its data back, which saves time. */
    start_operations(&bench.engine.ranks[0]);
    return &bench.engine;
}

void bench_run(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
        lg_progress(&bench.engine.ranks[0]);
        lg_progress(&bench.engine.ranks[1]);
        if (!lg_engine_step(&bench.engine, bench.engine.now_ns + 1))
            return;
    }
}

void bench_receive(const void *frame, size_t bytes)
{
    struct lg_transfer transfer;

    if (bench.posted_count == 0)
        return;
    transfer = bench.posted[--bench.posted_count];
    memcpy(transfer.data, frame, bytes);
    bench.due = (struct lg_completion){transfer.region, bytes, .received = true};
    bench_run();
}

void bench_close(void)
{
    assert(!lg_node_failed(&bench.node) || bench.node.segment->failure.code > 0);
    lg_engine_close(&bench.engine);
    lg_node_close(&bench.node);
    for (int i = 0; i < RECEIVES; i++)
        free(bench.buffers[i]);
}
