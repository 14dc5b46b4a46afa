#include "agent/modules/include/telemark_module.h"
#include "agent/modules/modules.h"
#include "agent/sources/sampler.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

/* Modules that are already built rely on these. New members go after them. */
static void version_1_keeps_its_layout(G_GNUC_UNUSED void **state)
{
    const size_t offsets[][2] = {
        {offsetof(tmk_module, version), 0},        {offsetof(tmk_module, size), 4},
        {offsetof(tmk_module, stream_size), 8},    {offsetof(tmk_module, stream_count), 12},
        {offsetof(tmk_module, streams), 16},       {offsetof(tmk_module, help), 24},
        {offsetof(tmk_module, tile_title), 32},    {offsetof(tmk_module, open), 40},
        {offsetof(tmk_module, read), 48},          {offsetof(tmk_module, close), 56},
        {offsetof(tmk_module_stream, name), 0},    {offsetof(tmk_module_stream, unit), 8},
        {offsetof(tmk_module_stream, help), 16},   {offsetof(tmk_module_stream, kind), 24},
        {offsetof(tmk_module_stream, type), 28},   {offsetof(tmk_module_agent, size), 0},
        {offsetof(tmk_module_agent, root), 8},     {offsetof(tmk_module_agent, tile), 16},
        {offsetof(tmk_module_agent, set_int), 24}, {offsetof(tmk_module_agent, set_double), 32},
        {offsetof(tmk_module_agent, report), 40},  {offsetof(tmk_module_agent, log), 48},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        assert_int_equal(offsets[i][0], offsets[i][1]);
    }
}

static void a_later_plan_cannot_load_a_module_that_the_first_left_off(G_GNUC_UNUSED void **state)
{
    g_autofree char *folder = g_dir_make_tmp("tmk-modules-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "spare.so", NULL);
    assert_true(g_file_set_contents(path, "", 0, NULL));
    g_autoptr(tmk_options) options = tmk_options_new(&tmk_agent_program, NULL);
    assert_true(tmk_options_set(options, "module-dir", folder, NULL));
    assert_true(tmk_options_set(options, "sources", "-spare", NULL));
    tmk_modules_find(options);
    g_autoptr(tmk_plan) first = tmk_plan_new(options, NULL);
    tmk_modules_bar_unplanned(first);
    g_remove(path); /* So that a mistake does not run this test as a module's process. */
    g_rmdir(folder);

    assert_true(tmk_options_set(options, "sources", "all", NULL));
    g_autoptr(tmk_plan) later = tmk_plan_new(options, NULL);
    const tmk_source *spare = later->sources[later->source_count - 1].source;
    assert_string_equal(spare->name, "spare");
    g_autoptr(tmk_host) host = tmk_host_new("/");
    g_autoptr(tmk_sampler) sampler = tmk_sampler_new(spare, host, NULL);
    assert_null(tmk_sampler_read(sampler, 1));
    assert_non_null(strstr(tmk_sampler_status(sampler)->reason, "restart the agent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_keeps_its_layout),
        cmocka_unit_test(a_later_plan_cannot_load_a_module_that_the_first_left_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
