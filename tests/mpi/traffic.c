/* Seeded random traffic. All ranks draw the same plan, so each knows what it must get.
 *
 * A receiver takes each sender's messages on a communicator in the order sent, and so may use
 * MPI_ANY_TAG at will. The tag says what the message holds. */
#include "conformance.h"

#include <unistd.h>

enum {
    MESSAGES = 120,
    COMMS = 3
};

struct message {
    int from, to, comm, bytes;
    unsigned char *data[2]; /* The sender's and the receiver's. */
    bool is_strided;        /* At the receiver. */
};

static MPI_Comm comms[COMMS];
static MPI_Datatype every_other;
static unsigned shared, own;

static int rank_in(int comm, int world_rank)
{
    return comm == 2 ? size - 1 - world_rank : world_rank;
}

static struct message draw(void)
{
    const int scale = pick(&shared, 0, 19) ? pick(&shared, 0, 14) : pick(&shared, 15, 20);
    struct message m = {.from = pick(&shared, 0, size - 1)};

    m.to = pick(&shared, 0, size - 1);
    m.comm = pick(&shared, 0, COMMS - 1);
    m.bytes = pick(&shared, 0, 1 << scale);
    return m;
}

static void start_send(struct message *m, int tag, MPI_Request *request)
{
    const int way = pick(&own, 0, 3), to = rank_in(m->comm, m->to);

    m->data[0] = patterned((size_t)m->bytes, (unsigned)tag);
    if (way == 0) {
        MPI_Bsend(m->data[0], m->bytes, MPI_BYTE, to, tag, comms[m->comm]);
        memset(m->data[0], 0, (size_t)m->bytes);
        return;
    }
    (way == 1 ? MPI_Issend : MPI_Isend)(m->data[0], m->bytes, MPI_BYTE, to, tag, comms[m->comm],
                                        request);
}

/* It may block: the message's send comes before it in the plan, and no send blocks. */
static void start_receive(struct message *m, int tag, MPI_Request *request, MPI_Status *status)
{
    const int way = pick(&own, 0, 9), room = m->bytes + pick(&own, 0, 1);
    int from = rank_in(m->comm, m->from);
    MPI_Comm comm = comms[m->comm];
    MPI_Message matched;

    m->is_strided = pick(&own, 0, 5) == 0;
    m->data[1] = allocate(2 * (size_t)room);
    MPI_Datatype type = m->is_strided ? every_other : MPI_BYTE;

    if (pick(&own, 0, 1))
        tag = MPI_ANY_TAG;
    else if (pick(&own, 0, 1))
        from = MPI_ANY_SOURCE;
    if (way == 0) {
        MPI_Recv(m->data[1], room, type, from, tag, comm, status);
    } else if (way == 1) {
        MPI_Mprobe(from, tag, comm, &matched, status);
        MPI_Imrecv(m->data[1], room, type, &matched, request);
    } else {
        MPI_Irecv(m->data[1], room, type, from, tag, comm, request);
    }
}

static void check_received(struct message *m, int tag, const MPI_Status *status)
{
    EQUAL(status->MPI_TAG, tag);
    EQUAL(status->MPI_SOURCE, rank_in(m->comm, m->from));
    EQUAL(count_of(status, MPI_BYTE), m->bytes);
    for (int i = 0; m->is_strided && i < m->bytes; i++) {
        EQUAL(m->data[1][2 * i + 1], 0);
        m->data[1][i] = m->data[1][2 * i];
    }
    CHECK(has_pattern(m->data[1], (size_t)m->bytes, (unsigned)tag));
}

/* Receives lag behind sends by a changing distance, so that either may come first. */
static void run_plan(int first_tag)
{
    struct message plan[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES] = {}, status;
    int sent = 0, received = 0, index;

    for (int i = 0; i < MESSAGES; i++) {
        plan[i] = draw();
        requests[i] = requests[MESSAGES + i] = MPI_REQUEST_NULL;
    }
    while (received < MESSAGES) {
        for (int n = pick(&own, 1, 30); n && sent < MESSAGES; n--, sent++)
            if (plan[sent].from == rank)
                start_send(&plan[sent], first_tag + sent, &requests[MESSAGES + sent]);
        if (pick(&own, 0, 7) == 0)
            usleep(300);
        for (int n = pick(&own, 1, 30); n && received < sent; n--, received++)
            if (plan[received].to == rank)
                start_receive(&plan[received], first_tag + received, &requests[received],
                              &statuses[received]);
    }
    while (MPI_Waitany(2 * MESSAGES, requests, &index, &status) == MPI_SUCCESS &&
           index != MPI_UNDEFINED)
        statuses[index] = status;
    for (int i = 0; i < MESSAGES; i++) {
        if (plan[i].to == rank)
            check_received(&plan[i], first_tag + i, &statuses[i]);
        free(plan[i].data[0]);
        free(plan[i].data[1]);
    }
}

static void random_traffic_arrives_whole_and_in_order(void)
{
    int room = 64 * LARGE_BYTES;
    void *buffer = allocate((size_t)room);

    shared = seed;
    own = seed * 1000 + (unsigned)rank;
    comms[0] = WORLD;
    MPI_Comm_dup(WORLD, &comms[1]);
    MPI_Comm_split(WORLD, 0, -rank, &comms[2]);
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(buffer, room);
    for (int round = 0; round < (carried ? 40 : 3); round++)
        run_plan(round * MESSAGES);
    MPI_Buffer_detach(&buffer, &room);
    MPI_Type_free(&every_other);
    MPI_Comm_free(&comms[1]);
    MPI_Comm_free(&comms[2]);
    free(buffer);
}

const struct test traffic_tests[] = {TEST(random_traffic_arrives_whole_and_in_order), {}};
