#include "tests/unit/sources/rig.h"

#include <ftw.h>
#include <stdio.h>

int rig_set_up(void **state)
{
    test_rig *rig = *state = g_new0(test_rig, 1);
    rig->root = g_dir_make_tmp("tmk-host-XXXXXX", NULL);
    rig->host = tmk_host_new(rig->root);
    return rig->root != NULL ? 0 : -1;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *about,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

void rig_remove(const test_rig *rig, const char *path)
{
    g_autofree char *full_path = tmk_host_path(rig->host, path);
    assert_int_equal(nftw(full_path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

int rig_tear_down(void **state)
{
    test_rig *rig = *state;
    tmk_sampler_free(rig->sampler);
    rig_remove(rig, "");
    tmk_host_free(rig->host);
    g_free(rig->root);
    g_free(rig);
    return 0;
}

void rig_write(const test_rig *rig, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *full_path = tmk_host_path(rig->host, path);
    g_autofree char *folder = g_path_get_dirname(full_path);
    g_autofree char *draft = g_strconcat(full_path, ".new", NULL);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_true(g_file_set_contents_full(draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    assert_int_equal(rename(draft, full_path), 0);
}

void rig_start(test_rig *rig, const char *source, const tmk_source_settings *settings)
{
    assert_non_null(tmk_source_find(source));
    tmk_sampler_free(rig->sampler);
    rig->sampler = tmk_sampler_new(tmk_source_find(source), rig->host, settings);
    rig->frame = NULL;
}

const tmk_frame *rig_read(test_rig *rig)
{
    rig->now_ns += TMK_SECOND;
    rig->frame = tmk_sampler_read(rig->sampler, rig->now_ns);
    return rig->frame;
}

static size_t find_tile(const test_rig *rig, const char *tile)
{
    for (size_t i = 0; rig->frame != NULL && i < rig->frame->layout->tile_count; i++) {
        if (strcmp(rig->frame->layout->tiles[i], tile) == 0) {
            return i;
        }
    }
    fail_msg("no tile '%s'; status: %s", tile, tmk_sampler_status(rig->sampler)->reason);
    return 0;
}

static size_t find_cell(const test_rig *rig, const char *tile, const char *stream)
{
    size_t row = find_tile(rig, tile);
    const tmk_space *space = rig->frame->layout->space;
    for (size_t i = 0; i < space->stream_count; i++) {
        if (strcmp(space->streams[i].name, stream) == 0) {
            return tmk_frame_index(rig->frame, row, i);
        }
    }
    fail_msg("no stream '%s'", stream);
    return 0;
}

int64_t rig_value(const test_rig *rig, const char *tile, const char *stream)
{
    size_t index = find_cell(rig, tile, stream);
    return rig->frame->present[index] ? rig->frame->cells[index].integer : ABSENT;
}

double rig_real(const test_rig *rig, const char *tile, const char *stream)
{
    assert_int_not_equal(rig_value(rig, tile, stream), ABSENT);
    return rig->frame->cells[find_cell(rig, tile, stream)].real;
}

unsigned rig_flags(const test_rig *rig, const char *tile)
{
    size_t row = find_tile(rig, tile);
    return rig->frame->tile_flags[row];
}
