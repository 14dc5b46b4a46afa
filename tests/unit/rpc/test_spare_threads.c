#include "rpc/spare_threads.h"
#include "tests/unit/rpc/toy.h"

/* The blocked handler has the one thread that was left at work. */
static void a_slow_task_brings_the_held_threads_back(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    tmk_rpc_hold_spare_threads();
    g_usleep(G_USEC_PER_SEC / 5);
    assert_echoes(t->client);
    g_autoptr(tmk_rpc_stream) stream = toy_open(t, "Block", note_of(0, 0), NULL);
    assert_eventually(t->handled == 2);
    assert_echoes(t->client);
    t->unblock = true;
    g_autoptr(Test__Note) response = tmk_rpc_stream_next(stream, NULL);
    assert_non_null(response);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_task_brings_the_held_threads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
