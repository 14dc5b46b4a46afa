/* Timeline blocks, and their summaries. */
#include "tests/fuzz/fuzz.h"

#include "storage/timeline_summary.h"
#include "tests/fuzz/sample.h"

static void read_summary(const void *data, size_t size)
{
    tmk_timeline_summary summary;
    tmk_timeline_summary_read(&summary, tmk_reader_over(data, size));
    (void)tmk_timeline_summary_may_hold_id(&summary, 1);
    for (tmk_name_summary name; tmk_timeline_summary_next_name(&summary.names, &name);) {
        g_assert(strlen(name.name) < size);
    }
}

static GString *summarise(const void *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    fuzz_outcome(tmk_timeline_decode(block, data, size, 1 << TMK_LINKS, &error), &error);
    GString *summary = g_string_new(NULL);
    if (fuzz_outcome(tmk_timeline_decode(block, data, size, TMK_ALL_TABLES, &error), &error)) {
        sample_check_block(block);
        tmk_timeline_summarise(summary, block);
    }
    return summary;
}

static void start(void)
{
    fuzz_blind_checksums();
    g_autoptr(GBytes) block = sample_timeline();
    g_autoptr(GString) summary = summarise(g_bytes_get_data(block, NULL), g_bytes_get_size(block));
    fuzz_seed_bytes(block);
    fuzz_seed(summary->str, summary->len);
}

static void run(const uint8_t *data, size_t size)
{
    g_autoptr(GString) summary = summarise(data, size);
    read_summary(summary->str, summary->len);
    read_summary(data, size);
}

const fuzz_target fuzz_timeline = {.name = "timeline", .start = start, .run = run, .weight = 2};
