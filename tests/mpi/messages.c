/* Send modes, matching and probes. */
#include "conformance.h"

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int requested_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static const int sizes[] = {0, 1, 200, 5000, 70000, LARGE_BYTES + 3};

static void check_message(const MPI_Status *status, unsigned char *data, int bytes, int tag)
{
    EQUAL(status->MPI_SOURCE, previous);
    EQUAL(status->MPI_TAG, tag);
    EQUAL(count_of(status, MPI_BYTE), bytes);
    CHECK(!is_cancelled(status));
    CHECK(has_pattern(data, (size_t)bytes, (unsigned)(previous + tag)));
    EQUAL(data[bytes], 0);
    free(data);
}

static void attach(int bytes)
{
    MPI_Buffer_attach(allocate((size_t)bytes), bytes);
}

static void detach(int expected_bytes)
{
    void *buffer;
    int bytes;

    MPI_Buffer_detach(&buffer, &bytes);
    EQUAL(bytes, expected_bytes);
    free(buffer);
}

/* Modes 0 to 3 block, 4 to 7 do not, and 8 to 11 are persistent. */
static void send_in_mode(int mode, const void *data, int bytes, int tag)
{
    static blocking_send *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    static requested_send *const requested[] = {MPI_Isend,      MPI_Issend,    MPI_Irsend,
                                                MPI_Ibsend,     MPI_Send_init, MPI_Ssend_init,
                                                MPI_Rsend_init, MPI_Bsend_init};
    MPI_Request request;

    if (mode < 4) {
        blocking[mode](data, bytes, MPI_BYTE, next, tag, WORLD);
        return;
    }
    requested[mode - 4](data, bytes, MPI_BYTE, next, tag, WORLD, &request);
    if (mode >= 8)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQUAL(request == MPI_REQUEST_NULL, mode < 8);
    if (mode >= 8)
        MPI_Request_free(&request);
}

static void every_mode_delivers_every_size(void)
{
    enum {
        MODES = 12,
        ALL = MODES * COUNT(sizes)
    };
    MPI_Request requests[ALL];
    MPI_Status statuses[ALL];
    unsigned char *in[ALL];

    attach(8 * LARGE_BYTES);
    for (int i = 0; i < ALL; i++) {
        in[i] = allocate((size_t)sizes[i / MODES] + 9);
        MPI_Irecv(in[i], sizes[i / MODES] + 9, MPI_BYTE, previous, i, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < ALL; i++) {
        unsigned char *out = patterned((size_t)sizes[i / MODES], (unsigned)(rank + i));

        send_in_mode(i % MODES, out, sizes[i / MODES], i);
        memset(out, 0, (size_t)sizes[i / MODES]);
        free(out);
    }
    MPI_Waitall(ALL, requests, statuses);
    for (int i = 0; i < ALL; i++)
        check_message(&statuses[i], in[i], sizes[i / MODES], i);
    detach(8 * LARGE_BYTES);
}

static void send_each_size(MPI_Request *requests, unsigned char **out)
{
    for (int i = 0; i < COUNT(sizes); i++) {
        const int bytes = sizes[COUNT(sizes) - 1 - i];

        out[i] = patterned((size_t)bytes, (unsigned)(rank + i));
        MPI_Isend(out[i], bytes, MPI_BYTE, next, i, WORLD, &requests[i]);
    }
}

static void finish_sends(MPI_Request *requests, unsigned char **out)
{
    MPI_Waitall(COUNT(sizes), requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT(sizes); i++)
        free(out[i]);
}

static void small_messages_do_not_overtake_large_ones(void)
{
    MPI_Request requests[COUNT(sizes)];
    unsigned char *out[COUNT(sizes)];
    MPI_Status status;

    send_each_size(requests, out);
    for (int i = 0; i < COUNT(sizes); i++) {
        unsigned char *in = allocate(2 * LARGE_BYTES);

        MPI_Recv(in, 2 * LARGE_BYTES, MPI_BYTE, i % 2 ? previous : MPI_ANY_SOURCE, MPI_ANY_TAG,
                 WORLD, &status);
        check_message(&status, in, sizes[COUNT(sizes) - 1 - i], i);
    }
    finish_sends(requests, out);
}

static void receives_match_in_the_order_posted(void)
{
    const int sources[] = {previous, MPI_ANY_SOURCE, previous, MPI_ANY_SOURCE, previous};
    const int tags[] = {MPI_ANY_TAG, 5, 5, MPI_ANY_TAG, 5};
    MPI_Request requests[COUNT(tags)];
    int got[COUNT(tags)];

    for (int i = 0; i < COUNT(tags); i++)
        MPI_Irecv(&got[i], 1, MPI_INT, sources[i], tags[i], WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT(tags); i++)
        MPI_Send(&i, 1, MPI_INT, next, 5, WORLD);
    MPI_Waitall(COUNT(tags), requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT(tags); i++)
        EQUAL(got[i], i);
}

static void the_last_of_many_can_be_received_first(void)
{
    const int many = carried ? 20000 : 1000;
    MPI_Request *requests = allocate((size_t)many * sizeof(*requests));
    int *values = allocate((size_t)many * sizeof(*values)), got;

    for (int i = 0; i < many; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, next, i, WORLD, &requests[i]);
    }
    for (int i = many - 1; i >= 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, previous, i, WORLD, MPI_STATUS_IGNORE);
        EQUAL(got, i);
    }
    MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
    free(requests);
    free(values);
}

static void a_synchronous_send_waits_for_its_match(void)
{
    MPI_Request request;
    int done;

    MPI_Issend(nullptr, 0, MPI_INT, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(nullptr, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void a_buffered_send_needs_no_receive_and_its_room_comes_back(void)
{
    const int room = LARGE_BYTES + MPI_BSEND_OVERHEAD + 1024;
    MPI_Status status;

    attach(room);
    for (int tag = 0; tag < 4; tag++) {
        unsigned char *data = patterned(LARGE_BYTES, (unsigned)(rank + tag));

        MPI_Bsend(data, LARGE_BYTES, MPI_BYTE, next, tag, WORLD);
        MPI_Recv(data, LARGE_BYTES, MPI_BYTE, previous, tag, WORLD, &status);
        check_message(&status, data, LARGE_BYTES, tag);
        MPI_Sendrecv(nullptr, 0, MPI_INT, previous, 9, nullptr, 0, MPI_INT, next, 9, WORLD,
                     &status);
    }
    if (carried) { /* The sender cannot know when room comes back, so it waits a while for that. */
        unsigned char *data = patterned(LARGE_BYTES, (unsigned)rank);
        unsigned char *in = allocate(2 * (size_t)LARGE_BYTES);
        MPI_Request requests[2];

        MPI_Irecv(in, LARGE_BYTES, MPI_BYTE, previous, 0, WORLD, &requests[0]);
        MPI_Irecv(in + LARGE_BYTES, LARGE_BYTES, MPI_BYTE, previous, 0, WORLD, &requests[1]);
        MPI_Barrier(WORLD);
        MPI_Bsend(data, LARGE_BYTES, MPI_BYTE, next, 0, WORLD);
        MPI_Bsend(data, LARGE_BYTES, MPI_BYTE, next, 0, WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(memcmp(in, in + LARGE_BYTES, LARGE_BYTES) == 0);
    }
    detach(room);
}

/* Under a small budget, most of these stay with the sender until they are received. */
static void a_buffered_send_gives_up_its_data_and_its_type(void)
{
    enum {
        SENDS = 4,
        BYTES = 3 * LARGE_BYTES,
        ROOM = SENDS * (BYTES + MPI_BSEND_OVERHEAD + 1024)
    };
    MPI_Status status;

    attach(ROOM);
    for (int tag = 0; tag < SENDS; tag++) {
        unsigned char *data = patterned(BYTES, (unsigned)(rank + tag));
        unsigned char *spread = allocate(2 * (size_t)BYTES);
        const int stride = 1 + tag % 2;
        MPI_Datatype type;

        for (size_t i = 0; i < BYTES / 64; i++)
            memcpy(spread + i * 64 * (size_t)stride, data + i * 64, 64);
        MPI_Type_vector(BYTES / 64, 64, 64 * stride, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        MPI_Bsend(spread, 1, type, next, tag, WORLD);
        MPI_Type_free(&type);
        explicit_bzero(spread, 2 * (size_t)BYTES);
        free(spread);
        free(data);
    }
    MPI_Barrier(WORLD);
    for (int tag = SENDS; tag-- > 0;) {
        unsigned char *in = allocate(BYTES);

        MPI_Recv(in, BYTES, MPI_BYTE, previous, tag, WORLD, &status);
        check_message(&status, in, BYTES, tag);
    }
    detach(ROOM);
}

static void sendrecv_shifts_a_ring(void)
{
    MPI_Status status;

    for (int i = 0; i < COUNT(sizes); i++) {
        unsigned char *data = patterned((size_t)sizes[i], (unsigned)(rank + i));
        unsigned char *in = allocate((size_t)sizes[i]);

        MPI_Sendrecv(data, sizes[i], MPI_BYTE, next, i, in, sizes[i], MPI_BYTE, previous, i, WORLD,
                     &status);
        check_message(&status, in, sizes[i], i);
        MPI_Sendrecv_replace(data, sizes[i], MPI_BYTE, next, i, previous, MPI_ANY_TAG, WORLD,
                             &status);
        check_message(&status, data, sizes[i], i);
    }
}

static void a_rank_can_send_to_itself(void)
{
    for (int i = 0; i < 2 * COUNT(sizes); i++) {
        const int bytes = sizes[i / 2], self = i % 2 ? rank : 0;
        unsigned char *out = patterned((size_t)bytes, 3), *in = allocate((size_t)bytes);
        MPI_Status status;

        MPI_Sendrecv(out, bytes, MPI_BYTE, self, 1, in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 1,
                     i % 2 ? WORLD : MPI_COMM_SELF, &status);
        EQUAL(status.MPI_SOURCE, self);
        CHECK(has_pattern(in, (size_t)bytes, 3));
        free(out);
        free(in);
    }
}

static void check_from_nobody(MPI_Status *status)
{
    EQUAL(status->MPI_SOURCE, MPI_PROC_NULL);
    EQUAL(status->MPI_TAG, MPI_ANY_TAG);
    EQUAL(count_of(status, MPI_INT), 0);
    memset(status, 1, sizeof(*status));
}

static void nobody_takes_anything_and_gives_nothing(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int value = 7, flag;

    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    check_from_nobody(&status);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &status);
    check_from_nobody(&status);
    MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &flag, &status);
    CHECK(flag);
    check_from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    check_from_nobody(&status);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    check_from_nobody(&status);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Wait(&request, &status);
    if (carried)
        check_from_nobody(&status);
    EQUAL(value, 7);
}

static void a_probe_sees_what_the_receive_gets(void)
{
    MPI_Request requests[COUNT(sizes)];
    unsigned char *out[COUNT(sizes)];
    MPI_Status status;

    send_each_size(requests, out);
    for (int i = 0; i < COUNT(sizes); i++) {
        for (int found = i % 2; !found;)
            MPI_Iprobe(previous, MPI_ANY_TAG, WORLD, &found, &status);
        if (i % 2)
            MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        const int bytes = count_of(&status, MPI_BYTE);
        unsigned char *in = allocate((size_t)bytes);

        MPI_Recv(in, bytes, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
        check_message(&status, in, sizes[COUNT(sizes) - 1 - i], i);
    }
    finish_sends(requests, out);
}

static void matched_messages_leave_the_queue_and_come_in_any_order(void)
{
    MPI_Request requests[COUNT(sizes)], request;
    MPI_Message messages[COUNT(sizes)];
    unsigned char *out[COUNT(sizes)];
    MPI_Status status;

    send_each_size(requests, out);
    for (int i = 0; i < COUNT(sizes); i++) {
        for (int found = i % 2; !found;)
            MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &found, &messages[i], &status);
        if (i % 2)
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &messages[i], &status);
        EQUAL(status.MPI_TAG, i);
        EQUAL(count_of(&status, MPI_BYTE), sizes[COUNT(sizes) - 1 - i]);
    }
    for (int i = COUNT(sizes) - 1; i >= 0; i--) {
        MPI_Message message = MPI_Message_f2c(MPI_Message_c2f(messages[i]));
        unsigned char *in = allocate(2 * LARGE_BYTES);

        if (i % 3) {
            MPI_Mrecv(in, 2 * LARGE_BYTES, MPI_BYTE, &message, &status);
        } else {
            MPI_Imrecv(in, 2 * LARGE_BYTES, MPI_BYTE, &message, &request);
            MPI_Wait(&request, &status);
        }
        CHECK(message == MPI_MESSAGE_NULL);
        check_message(&status, in, sizes[COUNT(sizes) - 1 - i], i);
    }
    finish_sends(requests, out);
}

static void a_status_counts_in_any_type(void)
{
    const int out[5] = {};
    int in[6], elements, *tag_most, found;
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Datatype pair;

    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &tag_most, &found);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Sendrecv(out, 5, MPI_INT, next, *tag_most, in, 3, pair, previous, MPI_ANY_TAG, WORLD,
                 &status);
    EQUAL(status.MPI_TAG, *tag_most);
    EQUAL(count_of(&status, MPI_INT), 5);
    EQUAL(count_of(&status, pair), MPI_UNDEFINED);
    MPI_Get_elements(&status, pair, &elements);
    EQUAL(elements, 5);
    if (carried)
        EQUAL(status.MPI_ERROR, 12345);
    MPI_Type_free(&pair);
}

const struct test message_tests[] = {
    TEST(every_mode_delivers_every_size),
    TEST(small_messages_do_not_overtake_large_ones),
    TEST(receives_match_in_the_order_posted),
    TEST(the_last_of_many_can_be_received_first),
    TEST(a_synchronous_send_waits_for_its_match),
    TEST(a_buffered_send_needs_no_receive_and_its_room_comes_back),
    TEST(a_buffered_send_gives_up_its_data_and_its_type),
    TEST(sendrecv_shifts_a_ring),
    TEST(a_rank_can_send_to_itself),
    TEST(nobody_takes_anything_and_gives_nothing),
    TEST(a_probe_sees_what_the_receive_gets),
    TEST(matched_messages_leave_the_queue_and_come_in_any_order),
    TEST(a_status_counts_in_any_type),
    {},
};
