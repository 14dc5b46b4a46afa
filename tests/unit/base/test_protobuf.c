#include "base/protobuf.h"
#include "base_test.pb-c.h"
#include "tests/unit/unit.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BaseTest__Node, tmk_message_free)

static BaseTest__Node *unpack(const void *data, size_t size, GError **error)
{
    return tmk_message_unpack(&base_test__node__descriptor, data, size, error);
}

static void assert_refused(const void *data, size_t size, tmk_code code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(unpack(data, size, &error));
    assert_int_equal(tmk_error_code(error), code);
    assert_contains(error->message, part);
}

/* Built by hand, because packing recurses too. */
static GByteArray *nest(int depth)
{
    GByteArray *bytes = g_byte_array_new();
    for (int level = 1; level < depth; level++) {
        uint8_t header[] = {0x0a, 0x80 | (bytes->len & 0x7f), 0x80 | (bytes->len >> 7 & 0x7f),
                            bytes->len >> 14};
        g_byte_array_prepend(bytes, header, sizeof header);
    }
    return bytes;
}

static GBytes *pack_sample(void)
{
    static uint64_t numbers[5000];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        numbers[i] = i % 100;
    }
    BaseTest__Node child = BASE_TEST__NODE__INIT;
    child.text = "gr\u00fc\u00df";
    child.data = (ProtobufCBinaryData){3, (uint8_t *)"\xff\0z"};
    BaseTest__Node root = BASE_TEST__NODE__INIT;
    root.child = &child;
    root.n_numbers = G_N_ELEMENTS(numbers);
    root.numbers = numbers;
    return tmk_message_pack(&root.base);
}

static void a_message_that_outgrows_its_first_block_comes_back_whole(void **state G_GNUC_UNUSED)
{
    g_autoptr(GBytes) packed = pack_sample();
    g_autoptr(BaseTest__Node) node =
        unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), NULL);
    assert_string_equal(node->child->text, "gr\u00fc\u00df");
    assert_int_equal(node->numbers[4999], 99);
    g_autoptr(GBytes) again = tmk_message_pack(&node->base);
    assert_true(g_bytes_equal(packed, again));
}

static void no_bytes_are_the_empty_message(void **state G_GNUC_UNUSED)
{
    g_autoptr(BaseTest__Node) node = unpack(NULL, 0, NULL);
    assert_string_equal(node->text, "");
}

static void nesting_that_would_overflow_the_stack_is_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) allowed = nest(TMK_MESSAGE_MAX_DEPTH);
    g_autoptr(BaseTest__Node) node = unpack(allowed->data, allowed->len, NULL);
    assert_non_null(node);
    g_autoptr(GByteArray) deeper = nest(TMK_MESSAGE_MAX_DEPTH + 1);
    assert_refused(deeper->data, deeper->len, TMK_INVALID_ARGUMENT, "nested");
    g_autoptr(GByteArray) deepest = nest(20000);
    assert_refused(deepest->data, deepest->len, TMK_INVALID_ARGUMENT, "nested");
}

static void a_small_message_cannot_take_much_memory(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) empty_children = g_byte_array_new();
    for (int i = 0; i < 100000; i++) {
        g_byte_array_append(empty_children, (const uint8_t *)"\x22\x00", 2);
    }
    assert_refused(empty_children->data, empty_children->len, TMK_RESOURCE_EXHAUSTED, "to unpack");
}

static void strings_with_bad_utf8_or_a_nul_are_refused(void **state G_GNUC_UNUSED)
{
    assert_refused("\x12\x01\xff", 3, TMK_INVALID_ARGUMENT, "Node.text");
    assert_refused("\x12\x03x\0y", 5, TMK_INVALID_ARGUMENT, "Node.text");
    assert_refused("\x0a\x05\x12\x03\xed\xa0\x80", 7, TMK_INVALID_ARGUMENT, "Node.text");
}

static void damaged_bytes_give_a_message_or_an_error(void **state G_GNUC_UNUSED)
{
    assert_refused("\x12\x7fx", 3, TMK_INVALID_ARGUMENT, "not a base_test.Node");
    g_autoptr(GBytes) packed = pack_sample();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        size_t size = (size_t)g_rand_int_range(random, 1, 24);
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(packed, NULL), size);
        bytes[g_rand_int(random) % size] = (uint8_t)g_rand_int(random);
        g_autoptr(GError) error = NULL;
        g_autoptr(BaseTest__Node) node = unpack(bytes, size, &error);
        assert_true((node == NULL) == (error != NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_that_outgrows_its_first_block_comes_back_whole),
        cmocka_unit_test(no_bytes_are_the_empty_message),
        cmocka_unit_test(nesting_that_would_overflow_the_stack_is_refused),
        cmocka_unit_test(a_small_message_cannot_take_much_memory),
        cmocka_unit_test(strings_with_bad_utf8_or_a_nul_are_refused),
        cmocka_unit_test(damaged_bytes_give_a_message_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
