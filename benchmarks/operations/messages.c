#include "benchmarks/operations/operation.h"

#include <pthread.h>

enum {
    WINDOW = 64,
    ROUND_TRIPS = 20, /* For each thread, so that its creation does not count. */
    MOST_THREADS = 16,
    SIGNAL_TAG = 30000 /* Queues use the tags below, of those that every MPI has. */
};

static MPI_Request *requests;

static void open_requests(void)
{
    requests = allocate(WINDOW + buffer_bytes / sizeof(double), sizeof(MPI_Request));
}

static void close_requests(void)
{
    free(requests);
}

static void signal_partner(void)
{
    MPI_Send(nullptr, 0, MPI_BYTE, partner, SIGNAL_TAG, WORLD);
}

static void await_partner(void)
{
    MPI_Recv(nullptr, 0, MPI_BYTE, partner, SIGNAL_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void round_trip(void (*send)(void), void (*receive)(void))
{
    (leads() ? send : receive)();
    (leads() ? receive : send)();
}

static void plain_send(void)
{
    MPI_Send(out, count, type, partner, 0, WORLD);
}

static void plain_receive(void)
{
    MPI_Recv(in, count, type, partner, 0, WORLD, MPI_STATUS_IGNORE);
}

static void pingpong(void)
{
    round_trip(plain_send, plain_receive);
}

static void wild_receive(void)
{
    MPI_Recv(in, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void wildcard(void)
{
    round_trip(plain_send, wild_receive);
}

static void probed_receive(void)
{
    MPI_Probe(partner, 0, WORLD, MPI_STATUS_IGNORE);
    plain_receive();
}

static void probe(void)
{
    round_trip(plain_send, probed_receive);
}

static void polled_receive(void)
{
    MPI_Request request;

    MPI_Irecv(in, count, type, partner, 0, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void test(void)
{
    round_trip(plain_send, polled_receive);
}

static void empty_iprobe(void)
{
    int found;

    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    expect(!found);
}

static void swap_with(int peer)
{
    MPI_Request pair[2];

    MPI_Irecv(in, count, type, peer, 0, WORLD, &pair[0]);
    MPI_Isend(out, count, type, peer, 0, WORLD, &pair[1]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
}

static void swap(void)
{
    swap_with(partner);
}

static void self(void)
{
    swap_with(rank);
}

/* A window of messages one way. The receives share a buffer, as in OSU's bandwidth test. */
static void stream(void)
{
    int window = size > 1 << 20 ? 4 : WINDOW;

    for (int i = 0; i < window; i++)
        if (leads())
            MPI_Isend(out, count, type, partner, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(in, count, type, partner, 0, WORLD, &requests[i]);
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    (leads() ? await_partner : signal_partner)();
}

static void start_queue(bool sending, bool backwards)
{
    for (long n = 0; n < size; n++) {
        long i = backwards ? size - 1 - n : n, offset = i * sizeof(double);

        if (sending)
            MPI_Isend(out + offset, 1, MPI_DOUBLE, partner, i % SIGNAL_TAG, WORLD, &requests[i]);
        else
            MPI_Irecv(in + offset, 1, MPI_DOUBLE, partner, i % SIGNAL_TAG, WORLD, &requests[i]);
    }
}

/* One side starts all its operations, and then the other side starts its own, last first. */
static void deep_queue(bool sends_first)
{
    if (leads()) {
        start_queue(sends_first, false);
        signal_partner();
    } else {
        await_partner();
        start_queue(!sends_first, true);
    }
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    (leads() ? await_partner : signal_partner)();
}

static void posted(void)
{
    deep_queue(false);
}

static void unexpected(void)
{
    deep_queue(true);
}

static void *talk(void *received)
{
    int tag = (double *)received - (double *)in;

    for (int turn = leads(); turn < 2 * ROUND_TRIPS + leads(); turn++)
        if (turn % 2)
            MPI_Send((double *)out + tag, 1, MPI_DOUBLE, partner, tag, WORLD);
        else
            MPI_Recv(received, 1, MPI_DOUBLE, partner, tag, WORLD, MPI_STATUS_IGNORE);
    return nullptr;
}

static void threads(void)
{
    pthread_t talkers[MOST_THREADS];
    const long talking = size;

    if (talking > MOST_THREADS)
        job_fail("too many threads");
    for (long i = 0; i < talking; i++)
        pthread_create(&talkers[i], nullptr, talk, (double *)in + i);
    for (long i = 0; i < talking; i++)
        pthread_join(talkers[i], nullptr);
}

#ifndef LUGGER_H
static void synchronous_send(void)
{
    MPI_Ssend(out, count, type, partner, 0, WORLD);
}

static void ssend(void)
{
    round_trip(synchronous_send, plain_receive);
}

static void buffered_send(void)
{
    MPI_Bsend(out, count, type, partner, 0, WORLD);
}

static void bsend(void)
{
    round_trip(buffered_send, plain_receive);
}

static void attach_buffer(void)
{
    long bytes = 3 * (size + MPI_BSEND_OVERHEAD + 64);

    MPI_Buffer_attach(allocate(bytes, 1), bytes);
}

static void detach_buffer(void)
{
    void *buffer;
    int bytes;

    MPI_Buffer_detach(&buffer, &bytes);
    free(buffer);
}

static void matched_receive(void)
{
    MPI_Message message;

    MPI_Mprobe(partner, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, count, type, &message, MPI_STATUS_IGNORE);
}

static void mprobe(void)
{
    round_trip(plain_send, matched_receive);
}

static void ring(void)
{
    MPI_Sendrecv(out, count, type, (rank + 1) % ranks, 0, in, count, type,
                 (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
}

static MPI_Request lasting[2];

static void open_persistent(void)
{
    MPI_Recv_init(in, count, type, partner, 0, WORLD, &lasting[0]);
    MPI_Send_init(out, count, type, partner, 0, WORLD, &lasting[1]);
}

static void persistent(void)
{
    MPI_Startall(2, lasting);
    MPI_Waitall(2, lasting, MPI_STATUSES_IGNORE);
}

static void close_persistent(void)
{
    MPI_Request_free(&lasting[0]);
    MPI_Request_free(&lasting[1]);
}
#endif

const struct operation message_operations[] = {
    {"pingpong", pingpong, BYTES, nullptr, nullptr},
    {"wildcard", wildcard, BYTES, nullptr, nullptr},
    {"probe", probe, BYTES, nullptr, nullptr},
    {"test", test, BYTES, nullptr, nullptr},
    {"empty_iprobe", empty_iprobe, BYTES, nullptr, nullptr},
    {"swap", swap, BYTES, nullptr, nullptr},
    {"self", self, BYTES, nullptr, nullptr},
    {"stream", stream, BYTES, open_requests, close_requests},
    {"posted", posted, ITEMS, open_requests, close_requests},
    {"unexpected", unexpected, ITEMS, open_requests, close_requests},
    {"threads", threads, ITEMS, nullptr, nullptr},
#ifndef LUGGER_H
    {"ssend", ssend, BYTES, nullptr, nullptr},
    {"bsend", bsend, BYTES, attach_buffer, detach_buffer},
    {"mprobe", mprobe, BYTES, nullptr, nullptr},
    {"ring", ring, BYTES, nullptr, nullptr},
    {"persistent", persistent, BYTES, open_persistent, close_persistent},
#endif
    {},
};
