/* Frames from the network. The input is a series of: a mode, a length of two bytes, and so many
 * bytes. Those are the records of a frame that is due, or of one that has overtaken another; a
 * whole frame with the job's key; or a whole frame as it is, which must never fail the job. */
#include "tests/fuzz/bench.h"

#include <string.h>

enum mode {
    MODE_DUE,
    MODE_EARLY,
    MODE_KEYED,
    MODE_RAW,
    MODES
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct {
        struct lg_frame head;
        char records[UINT16_MAX];
    } frame;
    const struct lg_engine *engine = bench_open();
    uint32_t sequence = 0;

    for (size_t length; bytes >= 3; data += 3 + length, bytes -= 3 + length) {
        const enum mode mode = data[0] % MODES;
        const bool had_failed = lg_node_failed(engine->node);

        length = lg_min(data[1] | data[2] << 8, bytes - 3);
        frame.head = (struct lg_frame){LG_PROTOCOL_VERSION, .from = 1, .bytes = (uint32_t)length};
        frame.head.sequence = mode == MODE_EARLY ? sequence + 1 : sequence;
        sequence += mode == MODE_DUE;
        memcpy(mode < MODE_KEYED ? (void *)frame.records : (void *)&frame, data + 3, length);
        frame.head.key = BENCH_KEY;
        frame.head.key.words[1] += mode == MODE_RAW;
        bench_receive(&frame, length + (mode < MODE_KEYED ? sizeof(frame.head) : 0));
        assert(mode != MODE_RAW || lg_node_failed(engine->node) == had_failed);
    }
    bench_close();
    return 0;
}
