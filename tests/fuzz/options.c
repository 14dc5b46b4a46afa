/* The agent's options, from a config file or from flags, one a line. */
#include "tests/fuzz/fuzz.h"

#include "agent/plan.h"
#include "base/options_private.h"

static void start(void)
{
    g_autoptr(tmk_options) options = tmk_options_new(&tmk_agent_program, NULL);
    g_autoptr(GString) config = g_string_new(NULL);
    tmk_options_append_config(options, config);
    g_auto(GStrv) lines = g_strsplit(config->str, "\n", -1);
    fuzz_seed_texts((const char *const *)lines);
    FUZZ_SEED_TEXTS("\xef\xbb\xbf# a\r\nhost = \"a\\tb\" # c\r\nTELEMARK_LABELS='a=b,c=d'\r\n",
                    "--interval\n10ms\n--sources=cpu,net\n--no-warn-unused\n-h\n--\nx");
}

static void read_file(const uint8_t *data, size_t size)
{
    fuzz_write("agent.conf", data, (gssize)size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(tmk_options) options = tmk_options_new(&tmk_agent_program, NULL);
    g_assert(tmk_options_set(options, "config", "agent.conf", NULL));
    g_assert(tmk_options_set(options, "root", ".", NULL));
    if (fuzz_outcome(tmk_options_read_file(options, warnings, &error), &error)) {
        g_autoptr(GString) config = g_string_new(NULL);
        tmk_options_append_config(options, config);
        g_autoptr(tmk_plan) plan = tmk_plan_new(options, &error);
        fuzz_outcome(plan != NULL, &error);
    }
}

static void read_flags(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_options) options = tmk_options_new(&tmk_agent_program, NULL);
    tmk_asked asked = TMK_ASKED_NOTHING;
    fuzz_outcome(tmk_options_read_flags(options, words, &asked, &error), &error);
}

static void run(const uint8_t *data, size_t size)
{
    (size > 0 && data[0] == '-' ? read_flags : read_file)(data, size);
}

const fuzz_target fuzz_options = {.name = "options", .start = start, .run = run};
