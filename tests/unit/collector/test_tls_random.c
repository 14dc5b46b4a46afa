#include "tests/unit/unit.h"

#include <gnutls/gnutls.h>
#include <malloc.h>

enum {
    KEY_BYTES = 1000,
    THREADS = 500
};

static void *make_key(void *copy)
{
    gnutls_datum_t key;
    if (gnutls_key_generate(&key, KEY_BYTES) == 0) {
        memcpy(copy, key.data, KEY_BYTES);
        gnutls_free(key.data);
    }
    return NULL;
}

static void each_thread_gets_a_new_key_and_leaves_nothing_behind(void **state G_GNUC_UNUSED)
{
    uint8_t keys[2][KEY_BYTES] = {0};
    g_thread_join(g_thread_new("key", make_key, keys[1]));
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < THREADS; i++) {
        g_thread_join(g_thread_new("key", make_key, keys[i % 2]));
        assert_memory_not_equal(keys[0], keys[1], 16);
        assert_memory_not_equal(keys[0] + KEY_BYTES - 16, keys[1] + KEY_BYTES - 16, 16);
    }
    assert_in_range(mallinfo2().uordblks, 0, before + (size_t)THREADS * 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_gets_a_new_key_and_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
