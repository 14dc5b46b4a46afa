/* A made-up host: a tree of files that the test writes, one sampler on it, and a clock. */
#pragma once

#include "agent/sources/sampler.h"
#include "base/clock.h"
#include "tests/unit/unit.h"

typedef struct {
    char *root;
    tmk_host *host;
    tmk_sampler *sampler;
    const tmk_frame *frame; /* The latest, or NULL. */
    int64_t now_ns;
} test_rig;

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define rig_test(function) cmocka_unit_test_setup_teardown(function, rig_set_up, rig_tear_down)

/* Replaces the file by renaming another over it. */
void rig_write(const test_rig *rig, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);
void rig_remove(const test_rig *rig, const char *path);

/* Replaces the sampler. `settings` may be NULL. */
void rig_start(test_rig *rig, const char *source, const tmk_source_settings *settings);

/* Reads, a second after the last time. */
const tmk_frame *rig_read(test_rig *rig);

/* Writes the file, then reads. */
#define rig_feed(rig, ...) (rig_write(rig, __VA_ARGS__), rig_read(rig))

/* Of the latest frame. They fail the test if there is no such tile or stream. */
#define ABSENT INT64_MIN
int64_t rig_value(const test_rig *rig, const char *tile, const char *stream);
double rig_real(const test_rig *rig, const char *tile, const char *stream);
unsigned rig_flags(const test_rig *rig, const char *tile);

/* `expected` is the latest frame's tiles, joined by commas. */
#define assert_tiles(rig, expected)                                                                \
    do {                                                                                           \
        assert_non_null((rig)->frame);                                                             \
        g_autofree char *tiles = g_strjoinv(",", (rig)->frame->layout->tiles);                     \
        assert_string_equal(tiles, expected);                                                      \
    } while (0)

#define assert_status(rig, state_name, part_of_reason)                                             \
    do {                                                                                           \
        const tmk_source_status *latest = tmk_sampler_status((rig)->sampler);                      \
        assert_contains(latest->reason, part_of_reason);                                           \
        assert_string_equal(tmk_source_state_name(latest->state), state_name);                     \
    } while (0)
