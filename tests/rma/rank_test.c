/* A rank's side of windows, on a node whose engine does nothing. */
#include "client/window/state.h"
#include "core/message.h"
#include "core/window/chore.h"

#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#define FAR 1 /* A rank of another node. It takes no part in opening and closing. */

static struct world {
    struct lugger job;
    int engine_socket;
    struct lugger_window *window, *other;
    int64_t cell;
    sem_t paused, resumed;
    _Atomic bool closed;
} w;

static struct lugger_window *open_window(uint64_t number)
{
    const struct lg_comm comm = {.job = &w.job, .context = number * LG_CHANNELS, .size = 1};
    const struct lg_window_memory memory = {(uintptr_t)&w.cell, sizeof(w.cell), 1, false};
    struct lugger_window *window;

    assert_int_equal(lg_window_open(&comm, &memory, &window), 0);
    return window;
}

static int set_up(void **)
{
    static const struct lg_place places[] = {{0, 0}, {1, 0}};
    struct lg_error err;
    int sockets[2];

    memset(&w, 0, sizeof(w));

    int fd = lg_node_create(places, LG_COUNT(places), 0, 256 * LG_MIB, 64 * LG_MIB, &err);

    assert_int_equal(lg_node_open(&w.job.node, fd, &err), 0);
    close(fd);
    w.job.rank = lg_node_rank(&w.job.node, 0);
    pthread_mutex_init(&w.job.sleepers_lock, nullptr);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    w.job.socket = sockets[0];
    w.engine_socket = sockets[1];
    w.window = open_window(1);
    w.other = open_window(2);
    return 0;
}

static int tear_down(void **)
{
    if (!w.closed)
        assert_int_equal(lg_window_close(w.window), 0);
    assert_int_equal(lg_window_close(w.other), 0);
    close(w.job.socket);
    close(w.engine_socket);
    lg_node_close(&w.job.node);
    return 0;
}

static void let_the_engine_die(void)
{
    shutdown(w.engine_socket, SHUT_RDWR);
}

static void a_rank_stops_waiting_for_a_guard_that_a_dead_engine_holds(void **)
{
    assert_true(lg_guard_claim(&w.window->part->guard));
    let_the_engine_die();
    assert_int_equal(lg_near_guard(&w.job, w.window->part), -ECONNABORTED);
    assert_non_null(strstr(lg_last_error()->text, "has died"));
}

static void a_rank_stops_polling_for_a_token_that_a_dead_engine_holds(void **)
{
    int rc = 0;

    lg_message_notify(&w.job.rank, 0, LG_RECORD_RESUME, LG_RECORD_URGENT, 0);
    lg_store(&w.job.rank.state->token, LG_TOKEN_ENGINE);
    let_the_engine_die();
    for (int polls = 0; polls < 1000 && !(rc = lg_poll(&w.job)); polls++)
        lg_poll_missed(&w.job);
    assert_int_equal(rc, -ECONNABORTED);
    assert_non_null(strstr(lg_last_error()->text, "has died"));
}

static void offer_to_put(int64_t value)
{
    struct lg_heap *heap = w.job.node.heap;
    struct lg_layout_builder builder = {};
    struct lg_layout *layout;

    lg_layout_add_block(&builder, 0, sizeof(value));
    assert_int_equal(lg_layout_finish(&builder, sizeof(value), &layout), 0);

    const struct lg_chore fields = {.part = lg_ref_of(heap, w.window->part),
                                    .layout = lg_heap_alloc(heap, layout->bytes),
                                    .bytes = sizeof(value),
                                    .action = {.verb = LG_WINDOW_PUT}};
    struct lg_chore *chore = lg_chore_new(heap, &fields);

    memcpy(lg_at(heap, fields.layout), layout, layout->bytes);
    memcpy(lg_chore_input(chore), &value, sizeof(value));
    lg_chore_offer(heap, w.job.rank.state, chore);
    free(layout);
}

/* Nobody withdraws an offer then, and the program may have freed the memory. */
static void a_rank_does_no_chore_for_a_failed_job(void **)
{
    offer_to_put(1);
    assert_int_equal(lg_poll(&w.job), 0);
    assert_int_equal(w.cell, 1);

    offer_to_put(2);
    lg_node_fail(&w.job.node, &(struct lg_error){.code = EIO});
    let_the_engine_die();
    assert_int_equal(lg_poll(&w.job), -ECONNABORTED);
    assert_int_equal(w.cell, 1);
}

/* Stops the first thread that waits, as a scheduler might. */
static bool pause_once(void *)
{
    w.job.tend = nullptr;
    sem_post(&w.paused);
    sem_wait(&w.resumed);
    return false;
}

static void *lock_both(void *rc)
{
    *(int *)rc = lg_window_lock(w.window, FAR, LUGGER_LOCK_EXCLUSIVE)
                     ?: lg_window_lock(w.other, 0, LUGGER_LOCK_EXCLUSIVE);
    return nullptr;
}

static void *close_window(void *rc)
{
    *(int *)rc = lg_window_close(w.window);
    w.closed = true;
    return nullptr;
}

static void a_window_outlasts_a_thread_that_waits_for_its_earlier_lock_there(void **)
{
    pthread_t locker, closer;
    int locked, closed;

    sem_init(&w.paused, 0, 0);
    sem_init(&w.resumed, 0, 0);
    lg_session_set_tender(&w.job, pause_once, nullptr);
    assert_int_equal(pthread_create(&locker, nullptr, lock_both, &locked), 0);
    sem_wait(&w.paused);

    lg_target_find(w.window, FAR)->receipts->answered = UINT32_MAX; /* All that it will ask. */
    assert_int_equal(lg_window_unlock(w.window, FAR), 0);
    assert_int_equal(pthread_create(&closer, nullptr, close_window, &closed), 0);
    usleep(50000);
    assert_false(w.closed);

    sem_post(&w.resumed);
    pthread_join(locker, nullptr);
    pthread_join(closer, nullptr);
    assert_true(!locked && !closed);
    assert_int_equal(lg_window_unlock(w.other, 0), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_rank_does_no_chore_for_a_failed_job),
        TEST(a_window_outlasts_a_thread_that_waits_for_its_earlier_lock_there),
        TEST(a_rank_stops_waiting_for_a_guard_that_a_dead_engine_holds),
        TEST(a_rank_stops_polling_for_a_token_that_a_dead_engine_holds),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
