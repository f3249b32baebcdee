/* The matcher against a model that searches two plain lists. */
#include "core/match.h"
#include "tests/unit/support.h"

#define MODEL_MOST 400

struct model {
    struct entry {
        struct lg_key key;
        void *object;
    } entries[MODEL_MOST];
    unsigned count;
};

struct trial {
    struct lg_heap *heap;
    struct lg_matcher matcher;
    struct model receives, messages;
    unsigned seed;
    uint32_t variety;
};

static bool fits(const struct lg_key *a, const struct lg_key *b)
{
    return a->context == b->context &&
           (a->source == b->source || a->source == LUGGER_ANY_SOURCE ||
            b->source == LUGGER_ANY_SOURCE) &&
           (a->tag == b->tag || a->tag == LUGGER_ANY_TAG || b->tag == LUGGER_ANY_TAG);
}

static void *model_remove(struct model *model, unsigned at)
{
    void *object = model->entries[at].object;

    memmove(&model->entries[at], &model->entries[at + 1],
            (--model->count - at) * sizeof(struct entry));
    return object;
}

static void *model_take(struct model *model, const struct lg_key *key)
{
    for (unsigned at = 0; at < model->count; at++)
        if (fits(&model->entries[at].key, key))
            return model_remove(model, at);
    return nullptr;
}

static struct lg_block *new_message(struct lg_heap *heap, struct lg_key key)
{
    struct lg_block *block = lg_at(heap, lg_heap_alloc(heap, 2 * LG_LINE));

    ((struct lg_envelope *)lg_block_record(block))->key = key;
    return block;
}

static struct lg_key some_key(struct trial *trial)
{
    return (struct lg_key){(uint64_t)draw(&trial->seed, 2) << 60, (int32_t)draw(&trial->seed, 3),
                           (int32_t)draw(&trial->seed, trial->variety)};
}

static void arrive(struct trial *trial)
{
    struct lg_key key = some_key(trial);
    void *receive = lg_match_take_receive(trial->heap, &trial->matcher, &key);
    struct lg_block *message;

    assert_ptr_equal(receive, model_take(&trial->receives, &key));
    if (receive || trial->messages.count == MODEL_MOST)
        return;
    message = new_message(trial->heap, key);
    assert_int_equal(lg_match_add_message(trial->heap, &trial->matcher, message), 0);
    trial->messages.entries[trial->messages.count++] = (struct entry){key, message};
}

static void post(struct trial *trial)
{
    struct lg_key key = some_key(trial);
    struct lugger_request *receive;
    struct lg_block *message;

    key.source = draw(&trial->seed, 5) ? key.source : LUGGER_ANY_SOURCE;
    key.tag = draw(&trial->seed, 5) ? key.tag : LUGGER_ANY_TAG;
    assert_int_equal(lg_match_find_message(trial->heap, &trial->matcher, &key, &message), 0);
    assert_ptr_equal(message, model_take(&trial->messages, &key));
    if (message)
        lg_match_remove_message(trial->heap, &trial->matcher, message);
    if (message || trial->receives.count == MODEL_MOST)
        return;
    receive = lg_at(trial->heap, lg_heap_alloc(trial->heap, sizeof(*receive)));
    receive->key = key;
    assert_int_equal(lg_match_post(trial->heap, &trial->matcher, receive), 0);
    trial->receives.entries[trial->receives.count++] = (struct entry){key, receive};
}

static void withdraw(struct trial *trial)
{
    if (trial->receives.count)
        lg_match_unpost(trial->heap, &trial->matcher,
                        model_remove(&trial->receives, draw(&trial->seed, trial->receives.count)));
    if (trial->messages.count)
        lg_match_remove_message(
            trial->heap, &trial->matcher,
            model_remove(&trial->messages, draw(&trial->seed, trial->messages.count)));
}

static void it_matches_as_the_model_does(void **)
{
    static struct trial trial;

    for (unsigned seed = 0; seed < 40; seed++) {
        trial = (struct trial){map_heap(64 * LG_MIB), .seed = seed, .variety = 1U << seed % 8};
        for (uint32_t turn = 0; turn < 6000; turn++) {
            uint32_t dice = draw(&trial.seed, 100), arrivals = turn / 500 % 2 ? 15 : 80;

            (dice < arrivals ? arrive : dice < 95 ? post : withdraw)(&trial);
            assert_int_equal(lg_load(&trial.matcher.unexpected_count), trial.messages.count);
        }
        unmap_heap(trial.heap);
    }
}

/* A search of the queue would take hours here, far beyond the test's timeout. */
static void a_long_queue_slows_no_kind_of_receive_and_gives_its_table_back(void **)
{
    const int32_t count = 300000;
    struct lg_heap *heap = map_heap(LG_GIB);
    struct lg_matcher matcher = {};
    struct lg_block *message;

    for (int32_t i = 0; i < count; i++)
        assert_int_equal(
            lg_match_add_message(heap, &matcher, new_message(heap, (struct lg_key){0, i, i})), 0);
    for (int32_t i = count - 1; i >= 0; i--) {
        struct lg_key key = {0, i % 3 == 1 ? LUGGER_ANY_SOURCE : i,
                             i % 3 == 2 ? LUGGER_ANY_TAG : i};

        assert_int_equal(lg_match_find_message(heap, &matcher, &key, &message), 0);
        assert_int_equal(((struct lg_envelope *)lg_block_record(message))->key.tag, i);
        lg_match_remove_message(heap, &matcher, message);
    }
    assert_int_equal(matcher.unexpected.count, 0);
    assert_in_range(matcher.unexpected.room, 1, 4096);
    unmap_heap(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_as_the_model_does),
        cmocka_unit_test(a_long_queue_slows_no_kind_of_receive_and_gives_its_table_back),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
