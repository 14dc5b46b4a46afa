#include "rpc/precedent.h"
#include "tests/unit/rpc/raw.h"

#include <unistd.h>

/* Noise, so that only the last request can make it smaller. */
static GBytes *noise(size_t size, uint8_t mark)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = i == size / 2 ? mark : (uint8_t)g_rand_int(random);
    }
    return g_bytes_new_take(bytes, size);
}

/* Gives the bytes that travelled. */
static size_t cross(GBytes **sender, GBytes **receiver, size_t size, uint8_t mark)
{
    g_autoptr(GBytes) message = noise(size, mark);
    tmk_rpc_request request = raw_start(1, "test.Toy/Echo", message);
    g_autoptr(GBytes) frame = tmk_rpc_precedent_compress(sender, &request);
    size_t travelled = request.message.len;
    g_autoptr(GBytes) expanded = NULL;
    assert_true(tmk_rpc_precedent_expand(receiver, &request, &expanded, NULL));
    assert_int_equal(request.message.len, size);
    assert_memory_equal(request.message.data, g_bytes_get_data(message, NULL), size);
    return travelled;
}

static void a_request_like_the_last_is_small(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) sender = NULL;
    g_autoptr(GBytes) receiver = NULL;
    assert_int_equal(cross(&sender, &receiver, 4000, 1), 4000);
    assert_in_range(cross(&sender, &receiver, 4000, 2), 1, 100);
    /* Neither a tiny one nor a huge one takes its place. */
    assert_int_equal(cross(&sender, &receiver, 10, 3), 10);
    assert_int_equal(cross(&sender, &receiver, 70000, 4), 70000);
    assert_in_range(cross(&sender, &receiver, 4000, 5), 1, 100);
}

static void a_frame_never_expands_against_another_request(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) sender = noise(4000, 1);
    g_autoptr(GBytes) receiver = noise(4000, 2);
    g_autoptr(GBytes) message = noise(4000, 1);
    tmk_rpc_request request = raw_start(1, "test.Toy/Echo", message);
    g_autoptr(GBytes) frame = tmk_rpc_precedent_compress(&sender, &request);
    g_autoptr(GBytes) expanded = NULL;
    g_autoptr(GError) error = NULL;
    assert_false(tmk_rpc_precedent_expand(&receiver, &request, &expanded, &error));
    assert_failure(error, TMK_UNAVAILABLE, "connect again");
}

static void the_server_hangs_up_on_a_frame_with_nothing_kept(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    int fd = raw_connect(t->url);
    raw_greet(fd, false);
    g_autoptr(GBytes) message = noise(100, 0);
    tmk_rpc_request request = raw_start(1, "test.Toy/Echo", message);
    request.full_size = UINT32_MAX;
    assert_true(raw_send(fd, 1, TMK_RPC_VERSION, &request.base));
    char reply[512];
    ssize_t size = 0;
    while ((size = read(fd, reply, sizeof reply)) > 0) {
    }
    assert_int_equal(size, 0);
    assert_int_equal(t->handled, 0);
    close(fd);
    assert_echoes(t->client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_like_the_last_is_small),
        cmocka_unit_test(a_frame_never_expands_against_another_request),
        cmocka_unit_test(the_server_hangs_up_on_a_frame_with_nothing_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
