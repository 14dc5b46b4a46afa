/* Whose turn it is in the writer's queue, and who makes room. */
#include "collector/fair_queue.h"
#include "tests/unit/unit.h"

enum {
    KIB = 1024
};

/* Each item is its sender's name. Gives how many were refused, which must all be `loser`'s. */
static unsigned push(tmk_fair_queue *queue, const char *sender, int count, size_t bytes,
                     const char *loser)
{
    GQueue refused = G_QUEUE_INIT;
    for (int i = 0; i < count; i++) {
        tmk_fair_queue_push(queue, sender, (void *)sender, bytes, &refused);
    }
    unsigned total = refused.length;
    while (refused.length > 0) {
        assert_string_equal(g_queue_pop_head(&refused), loser);
    }
    return total;
}

/* Pops `count` items, and gives how many were `sender`'s. */
static unsigned pop(tmk_fair_queue *queue, size_t count, const char *sender)
{
    unsigned found = 0;
    for (size_t i = 0; i < count; i++) {
        found += strcmp(tmk_fair_queue_pop(queue), sender) == 0;
    }
    return found;
}

static void a_late_sender_overtakes_a_flood(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_fair_queue) queue = tmk_fair_queue_new(SIZE_MAX);
    push(queue, "flood", 1000, 4 * KIB, "");
    push(queue, "quiet", 1, 4 * KIB, "");
    assert_int_equal(pop(queue, 2, "quiet"), 1);
    assert_int_equal(pop(queue, 999, "flood"), 999);
    assert_null(tmk_fair_queue_pop(queue));
}

static void turns_go_by_bytes_and_a_large_item_gets_its_own(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_fair_queue) queue = tmk_fair_queue_new(SIZE_MAX);
    push(queue, "large", 2, 400 * KIB, "");
    push(queue, "small", 300, 4 * KIB, "");
    assert_int_equal(pop(queue, 95, "large"), 0);
    assert_int_equal(pop(queue, 10, "large"), 1);
    assert_int_equal(pop(queue, 197, "large"), 1);
}

static void the_fullest_sender_makes_room_down_to_an_even_share(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_fair_queue) queue = tmk_fair_queue_new(100 * KIB);
    assert_int_equal(push(queue, "flood", 150, KIB, "flood"), 50);
    assert_int_equal(push(queue, "other", 50, KIB, "flood"), 50);
    assert_int_equal(push(queue, "other", 1, KIB, "other"), 1);
    assert_int_equal(pop(queue, 100, "other"), 50);
}

static void an_item_past_the_limit_gets_in_only_alone(G_GNUC_UNUSED void **state)
{
    g_autoptr(tmk_fair_queue) queue = tmk_fair_queue_new(KIB);
    push(queue, "small", 1, 1, "");
    assert_int_equal(push(queue, "huge", 1, 2 * KIB, "huge"), 1);
    assert_int_equal(pop(queue, 1, "small"), 1);
    assert_int_equal(push(queue, "huge", 1, 2 * KIB, ""), 0);
    assert_int_equal(pop(queue, 1, "huge"), 1);
}

static void each_item_leaves_once_and_in_its_senders_order(G_GNUC_UNUSED void **state)
{
    enum {
        ITEMS = 5000,
        SENDERS = 7,
        LIMIT = 100 * KIB
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(tmk_fair_queue) queue = tmk_fair_queue_new(LIMIT);
    int exits[ITEMS] = {0};
    const int *latest[SENDERS] = {0};
    for (int i = 0; i < ITEMS || tmk_fair_queue_length(queue) > 0;) {
        if (i < ITEMS && g_rand_int_range(random, 0, 3) > 0) {
            GQueue refused = G_QUEUE_INIT;
            const char sender[] = {(char)('a' + i % SENDERS), '\0'};
            size_t bytes = (size_t)g_rand_int_range(random, 1, 20 * KIB);
            tmk_fair_queue_push(queue, sender, &exits[i++], bytes, &refused);
            assert_true(tmk_fair_queue_bytes(queue) <= LIMIT);
            while (refused.length > 0) {
                ++*(int *)g_queue_pop_head(&refused);
            }
        } else if (tmk_fair_queue_length(queue) > 0) {
            int *item = tmk_fair_queue_pop(queue);
            const int **before = &latest[(item - exits) % SENDERS];
            assert_true(*before == NULL || *before < item);
            *before = item;
            ++*item;
        }
    }
    assert_int_equal(tmk_fair_queue_bytes(queue), 0);
    for (int i = 0; i < ITEMS; i++) {
        assert_int_equal(exits[i], 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_sender_overtakes_a_flood),
        cmocka_unit_test(turns_go_by_bytes_and_a_large_item_gets_its_own),
        cmocka_unit_test(the_fullest_sender_makes_room_down_to_an_even_share),
        cmocka_unit_test(an_item_past_the_limit_gets_in_only_alone),
        cmocka_unit_test(each_item_leaves_once_and_in_its_senders_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
