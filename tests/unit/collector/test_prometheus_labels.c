#include "query/prometheus/labels.h"
#include "tests/unit/unit.h"

static void assert_label(const char *tile_title, const char *expected)
{
    const tmk_stream stream = {.name = "n", .kind = TMK_GAUGE};
    g_autoptr(tmk_space) space = tmk_space_new("jobs", "", tile_title, &stream, 1, NULL);
    g_autofree char *label = tmk_tile_label(space);
    assert_string_equal(label, expected);
}

static void a_tiles_label_is_its_title_unless_that_is_taken_or_invalid(void **state G_GNUC_UNUSED)
{
    assert_label("Memory bank", "memory_bank");
    const char *const unusable[] = {"Host", "job", "instance", "le", "quantile", "", "3D block"};
    for (size_t i = 0; i < G_N_ELEMENTS(unusable); i++) {
        assert_label(unusable[i], "tile");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tiles_label_is_its_title_unless_that_is_taken_or_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
