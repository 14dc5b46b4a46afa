/* Layouts, and frame blocks. */
#include "tests/fuzz/fuzz.h"

#include "storage/frame_table.h"
#include "tests/fuzz/sample.h"

static tmk_layout *layout;

static void start(void)
{
    layout = sample_layout();
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    g_autoptr(GBytes) frames = sample_frames();
    fuzz_seed_bytes(packed);
    fuzz_seed_bytes(frames);
}

static void run(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_layout) unpacked = tmk_layout_unpack(data, size, &error);
    fuzz_outcome(unpacked != NULL, &error);

    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(tmk_frame_group));
    if (!fuzz_outcome(tmk_frame_block_split(data, size, groups, &error), &error)) {
        return;
    }
    g_autoptr(tmk_frame_table) table = tmk_frame_table_new(layout->space->stream_count, NULL);
    for (guint i = 0; i < groups->len; i++) {
        const tmk_frame_group *group = &g_array_index(groups, tmk_frame_group, i);
        if (fuzz_outcome(tmk_frame_group_decode(group, layout, sample_check_frame, NULL, &error),
                         &error)) {
            g_assert(tmk_frame_table_add_group(table, group, layout, NULL, 1, &(tmk_origin){0}));
        }
    }
    tmk_frame_table_sort(table);
}

const fuzz_target fuzz_frames = {.name = "frames", .start = start, .run = run};
