/* The counters of a random history. */
#include "schema/frame.h"
#include "tests/unit/storage/history.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <math.h>

enum {
    MAX_TILES = 4,
    MAX_STREAMS = 5
};

/* A space's streams are a prefix of its list, and its tiles a subset of its list. */
typedef struct space_state space_state;
typedef struct {
    const char *name;
    tmk_stream streams[MAX_STREAMS];
    int least_streams, most_streams;
    const char *tiles[MAX_TILES];
    int tile_count;
    tmk_cell (*next)(GRand *random, space_state *space, int tile, int stream);
} space_recipe;

struct space_state {
    const space_recipe *recipe;
    tmk_layout *layout;
    int tiles[MAX_TILES]; /* For each of the layout's, its place in the recipe. */
    int64_t totals[MAX_TILES][MAX_STREAMS];
    int moods[MAX_TILES][MAX_STREAMS];
    int eras[MAX_TILES];
};

static const int64_t odd_integers[] = {
    0, 1, -1, INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN, INT64_MAX - 1, (1LL << 53) + 1};
static const double odd_reals[] = {0.0,     -0.0,      INFINITY, -INFINITY, DBL_MAX, -DBL_MAX,
                                   DBL_MIN, 0x1p-1074, 0x1p63,   -0x1p63,   0x1p53,  0.1 + 0.2,
                                   1e22,    1e23,      1e-7,     NAN};

static tmk_cell odd_cell(GRand *random, bool real)
{
    if (!real) {
        return (tmk_cell){.integer = PICK(random, odd_integers)};
    }
    if (one_in(random, 4)) { /* A NaN: quiet or signalling, of either sign, with any payload. */
        return (tmk_cell){.integer = (int64_t)(random_bits(random) | UINT64_C(0x7ff) << 52 | 1)};
    }
    return (tmk_cell){.real = PICK(random, odd_reals)};
}

/* A column keeps one mood for a long while, because a codec chooses its method by the column. */
enum {
    CONSTANT,
    STEADY,
    DECIMAL,
    DECIMAL_WITH_ODDITIES,
    MULTIPLES,
    ODD,
    NOISE,
    MOODS
};

static tmk_cell next_wild(GRand *random, space_state *space, int tile, int stream)
{
    bool real = space->recipe->streams[stream].real;
    int64_t *total = &space->totals[tile][stream];
    int *mood = &space->moods[tile][stream];
    if (*total == 0 || one_in(random, 400)) {
        *mood = g_rand_int_range(random, 0, MOODS);
        *total = (int32_t)g_rand_int(random);
    }
    if (*mood == NOISE) {
        return (tmk_cell){.integer = (int64_t)random_bits(random)};
    }
    if (*mood == ODD || (*mood == DECIMAL_WITH_ODDITIES && one_in(random, 100))) {
        return odd_cell(random, real);
    }
    if (*mood != CONSTANT) {
        *total += *mood == STEADY ? 1000 : g_rand_int_range(random, -50, 500);
    }
    int64_t value = *mood == MULTIPLES ? *total * 4096 : *total;
    return real ? (tmk_cell){.real = (double)value / (*mood == MULTIPLES ? 1 : 100)}
                : (tmk_cell){.integer = value};
}

static tmk_cell next_tame(GRand *random, space_state *space, int tile, int stream)
{
    const tmk_stream *about = &space->recipe->streams[stream];
    int64_t *total = &space->totals[tile][stream];
    if (about->kind == TMK_CUMULATIVE && !one_in(random, 40)) {
        *total += one_in(random, 5) ? 0 : g_rand_int_range(random, 1, 1000);
    } else {
        *total = g_rand_int_range(random, about->kind == TMK_GAUGE ? -500 : 0, 500);
    }
    if (about->real) {
        return (tmk_cell){.real = one_in(random, 25) ? NAN : (double)*total / 8};
    }
    /* Past 2^53, where an increase taken between doubles would be wrong. */
    return (tmk_cell){.integer = *total + (about->kind == TMK_CUMULATIVE ? 1LL << 56 : 0)};
}

static const space_recipe recipes[] = {
    {.name = "wild",
     .streams = {{.name = "integer"},
                 {.name = "real", .real = true},
                 {.name = "Real", .real = true, .kind = TMK_CUMULATIVE},
                 {.name = "more.integer", .kind = TMK_DELTA}},
     .least_streams = 2,
     .most_streams = 4,
     .tiles = {"", "sda", "SDA", "not \xff UTF-8"},
     .tile_count = 4,
     .next = next_wild},
    {.name = "tame",
     .streams = {{.name = "total", .kind = TMK_CUMULATIVE},
                 {.name = "seconds", .kind = TMK_CUMULATIVE, .real = true},
                 {.name = "level"},
                 {.name = "steps", .kind = TMK_DELTA},
                 {.name = "ratio", .real = true}},
     .least_streams = 4,
     .most_streams = 5,
     .tiles = {"0", "1", "01"},
     .tile_count = 3,
     .next = next_tame},
    {.name = "solo",
     .streams = {{.name = "", .kind = TMK_CUMULATIVE}},
     .least_streams = 1,
     .most_streams = 1,
     .tiles = {""},
     .tile_count = 1,
     .next = next_tame},
};

struct random_counters {
    history_host *host;
    tmk_frame_writer *writer;
    sqlite3_stmt *insert;
    space_state spaces[G_N_ELEMENTS(recipes)];
};

static void change_layout(history_host *host, space_state *space)
{
    const space_recipe *recipe = space->recipe;
    int stream_count =
        space->layout != NULL && !one_in(host->random, 8)
            ? (int)space->layout->space->stream_count
            : g_rand_int_range(host->random, recipe->least_streams, recipe->most_streams + 1);
    const char *tiles[MAX_TILES];
    size_t tile_count = 0;
    int first = g_rand_int_range(host->random, 0, recipe->tile_count);
    for (int i = 0; i < recipe->tile_count; i++) {
        if (i == 0 || !one_in(host->random, 3)) {
            int tile = (first + i) % recipe->tile_count;
            space->tiles[tile_count] = tile;
            tiles[tile_count++] = recipe->tiles[tile];
        }
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_space) described =
        tmk_space_new(recipe->name, "", "", recipe->streams, stream_count, &error);
    assert_no_error(error);
    g_clear_pointer(&space->layout, tmk_layout_unref);
    space->layout = tmk_layout_new(described, tiles, tile_count, &error);
    assert_no_error(error);
    g_hash_table_insert(host->history->layouts, g_memdup2(&space->layout->hash, sizeof(uint64_t)),
                        tmk_layout_pack(space->layout));
}

static void note_cell(random_counters *counters, const space_state *space, const tmk_frame *frame,
                      size_t tile, size_t stream)
{
    static const char *const kinds[] = {
        [TMK_GAUGE] = "gauge", [TMK_CUMULATIVE] = "cumulative", [TMK_DELTA] = "delta"};
    const tmk_stream *about = &space->recipe->streams[stream];
    tmk_cell cell = frame->cells[tmk_frame_index(frame, tile, stream)];
    g_autofree char *name =
        g_strconcat(space->recipe->name, *about->name != '\0' ? "." : "", about->name, NULL);
    sqlite3_stmt *insert = counters->insert;
    sqlite3_bind_int64(insert, 1, frame->ts + counters->host->wall_offset);
    sqlite3_bind_text(insert, 2, counters->host->name, -1, SQLITE_STATIC);
    sqlite3_bind_text(insert, 3, name, -1, SQLITE_TRANSIENT);
    sqlite3_bind_text(insert, 4, frame->layout->tiles[tile], -1, SQLITE_TRANSIENT);
    if (about->real) {
        sqlite3_bind_double(insert, 5, cell.real);
    } else {
        sqlite3_bind_int64(insert, 5, cell.integer);
    }
    sqlite3_bind_int(insert, 6, frame->tile_flags[tile]);
    sqlite3_bind_int64(insert, 7, cell.integer);
    sqlite3_bind_text(insert, 8, kinds[about->kind], -1, SQLITE_STATIC);
    sqlite3_bind_int(insert, 9, space->eras[space->tiles[tile]]);
    assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
    sqlite3_reset(insert);
}

static void read_space(random_counters *counters, space_state *space)
{
    GRand *random = counters->host->random;
    g_autoptr(tmk_frame) frame = tmk_frame_new(space->layout);
    frame->ts = counters->host->now;
    for (size_t tile = 0; tile < space->layout->tile_count; tile++) {
        frame->tile_flags[tile] = one_in(random, 20) ? g_rand_int_range(random, 1, 64) : 0;
        space->eras[space->tiles[tile]] += (frame->tile_flags[tile] & TMK_TILE_BASELINE) != 0;
        for (size_t stream = 0; stream < space->layout->space->stream_count; stream++) {
            tmk_cell cell = space->recipe->next(random, space, space->tiles[tile], (int)stream);
            if (stream == 0 ? !one_in(random, 200) : !one_in(random, 12)) {
                tmk_frame_set(frame, tile, stream, cell);
                note_cell(counters, space, frame, tile, stream);
            }
        }
    }
    tmk_frame_writer_add(counters->writer, frame);
}

random_counters *random_counters_new(history_host *host)
{
    random_counters *counters = g_new0(random_counters, 1);
    counters->host = host;
    counters->writer = tmk_frame_writer_new();
    assert_int_equal(sqlite3_prepare_v2(host->history->plain,
                                        "INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", -1,
                                        &counters->insert, NULL),
                     SQLITE_OK);
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        counters->spaces[i].recipe = &recipes[i];
    }
    return counters;
}

void random_counters_tick(random_counters *counters)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        space_state *space = &counters->spaces[i];
        if (space->layout == NULL || one_in(counters->host->random, 25)) {
            change_layout(counters->host, space);
        }
        if (!one_in(counters->host->random, 30)) {
            read_space(counters, space);
        }
    }
}

GBytes *random_counters_finish(random_counters *counters)
{
    return tmk_frame_writer_finish(counters->writer, NULL);
}

void random_counters_free(random_counters *counters)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        g_clear_pointer(&counters->spaces[i].layout, tmk_layout_unref);
    }
    tmk_frame_writer_free(counters->writer);
    sqlite3_finalize(counters->insert);
    g_free(counters);
}
