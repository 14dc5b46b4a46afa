/* value_at and increase give what docs/sql.md says when that is spelled out in plain SQL. */
#include "base/clock.h"
#include "schema/frame.h"
#include "tests/unit/sql/twins.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

/* Each sample, with the one that it follows on from, if any. */
static const char steps[] =
    "CREATE TABLE steps AS"
    " SELECT *, t0 IS NOT NULL AND NOT EXISTS (SELECT 1 FROM gaps g WHERE g.host = s.host"
    "   AND g.source = 'tame' AND name GLOB 'tame.*' AND g.ts < s.ts AND g.ts + dur > t0) AS whole"
    " FROM (SELECT name, host, tile, kind, ts, value, lag(value) OVER w AS v0,"
    "   iif(era = lag(era) OVER w AND ts - lag(ts) OVER w <= 300e9"
    "       AND (kind != 'cumulative' OR value >= lag(value) OVER w), lag(ts) OVER w, NULL) AS t0"
    "   FROM cells WHERE value IS NOT NULL AND name NOT GLOB 'wild.*'"
    "   WINDOW w AS (PARTITION BY name, host, tile ORDER BY ts)) s;"
    "CREATE INDEX steps_by_name ON steps(name, host, ts)";

#define CHOSEN "FROM steps WHERE host = h AND name = n AND ifnull(tile = t, 1)"
#define VALUE_AT(at)                                                                               \
    "(SELECT 1.0 * sum(CASE WHEN ts = " at " OR kind = 'delta' THEN value WHEN kind = 'gauge'"     \
    " THEN v0 ELSE v0 + 1.0 * (value - v0) * (" at " - t0) / (ts - t0) END) " CHOSEN               \
    " AND ts >= " at " AND (ts = " at " OR (whole AND t0 < " at ")))"
#define INCREASE                                                                                   \
    "(SELECT total(iif(kind = 'delta', value, value - v0) * CASE"                                  \
    "   WHEN whole THEN 1.0 * max(min(ts, b) - max(t0, a), 0) / (ts - t0)"                         \
    "   WHEN kind = 'delta' THEN ts <= b ELSE t0 >= a AND ts <= b END) " CHOSEN " AND ts > a)"

static const char *const names[] = {"tame.total", "tame.seconds", "tame.level",
                                    "tame.steps", "tame.ratio",   "solo"};

/* As SQL: a host, a counter, a tile or NULL, and two times at or near its samples. */
static void append_question(GString *out, store_twins *twins, int number)
{
    static const int64_t offsets[] = {0, 0, 1, -1, 300 * TMK_MS, -2 * TMK_SECOND};
    static const int64_t lengths[] = {0, TMK_MS, 1500 * TMK_MS, TMK_MINUTE, 4 * TMK_MINUTE};
    const char *name = PICK(twins->random, names);
    g_autofree char *sql =
        g_strdup_printf("SELECT quote(host), quote(tile), ts FROM steps WHERE name = '%s' LIMIT 1"
                        " OFFSET %u %% (SELECT count(*) FROM steps WHERE name = '%s')",
                        name, g_rand_int(twins->random), name);
    g_autoptr(sql_answer) answer = answer_from_plain(twins->history->plain, sql);
    const answer_value *sample = (void *)answer->values->data;
    int64_t since = sample[2].integer + PICK(twins->random, offsets);
    int64_t until = since + PICK(twins->random, lengths);
    g_string_append_printf(out, "%s(%d, %s, '%s', %s, %" PRId64 ", %" PRId64 ")",
                           number > 0 ? ", " : "", number, sample[0].text, name,
                           one_in(twins->random, 3) ? "NULL" : sample[1].text, since, until);
}

static void check(store_twins *twins, const char *call, const char *spelled_out)
{
    enum {
        QUESTIONS = 250
    };
    g_autoptr(GString) questions = g_string_new("WITH q(i, h, n, t, a, b) AS (VALUES ");
    for (int i = 0; i < QUESTIONS; i++) {
        append_question(questions, twins, i);
    }
    /* The 1e3 keeps a sum that cancels out from being compared by its rounding errors. */
    const char *form = "%s) SELECT * FROM (SELECT i, 1e3 + %s AS x FROM q) WHERE x IS NOT NULL";
    char *sql = sqlite3_mprintf(form, questions->str, call);
    char *plain_sql = sqlite3_mprintf(form, questions->str, spelled_out);
    assert_in_range(assert_twins_match(twins, sql, plain_sql), QUESTIONS / 4, QUESTIONS - 10);
    sqlite3_free(sql);
    sqlite3_free(plain_sql);
}

static void a_value_follows_the_definition(void **state)
{
    check(*state, "value_at(h, n, t, a)", VALUE_AT("a"));
}

static void an_increase_follows_the_definition(void **state)
{
    check(*state, "increase(h, n, t, a, b)",
          "iif(" VALUE_AT("a") " + " VALUE_AT("b") " IS NULL, NULL, " INCREASE ")");
}

static void what_was_not_measured_is_null(void **state)
{
    tmk_engine *engine = ((store_twins *)*state)->engines[LIFE_RUNNING];
    assert_answer(engine,
                  "SELECT value_at(host, name, tile, ts) IS NOT NULL,"
                  " value_at(host, name, tile, ts + 1), value_at('nobody', name, tile, ts),"
                  " value_at(host, 'nothing', tile, ts), value_at(host, name, 'nowhere', ts),"
                  " value_at(NULL, name, tile, ts), value_at(host, name, tile, NULL),"
                  " value_at(host, name, tile, -9223372036854775808),"
                  " value_at(host, name, tile, 9223372036854775807),"
                  " increase(host, name, tile, ts, 9223372036854775807),"
                  " increase(host, name, tile, ts, ts - 1)"
                  " FROM (SELECT host, name, tile, max(ts) AS ts FROM samples"
                  "       WHERE name = 'tame.total')",
                  "1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL");
}

/* The total is 2^60 and a little, which a double cannot tell apart. */
static void samples_far_apart_say_nothing_of_the_time_between(G_GNUC_UNUSED void **state)
{
    static const int64_t times[] = {0, 5 * TMK_MINUTE, 10 * TMK_MINUTE + 1, 11 * TMK_MINUTE};
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_space) space =
        tmk_space_new("far", "", "", &(tmk_stream){.name = "x", .kind = TMK_CUMULATIVE}, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(store, packed);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        frame->ts = times[i];
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = (INT64_C(1) << 60) + 10 * (int64_t)i});
        tmk_frame_writer_add(writer, frame);
    }
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
    scratch_store_add_frames(store, "a", 1, frames, NULL);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine,
                  "SELECT increase('a', 'far.x', '', 0, ns(value))"
                  " FROM json_each('[\"150s\", \"5m\", \"7m\", \"11m\"]')",
                  "5; 10; NULL; 20");
}

/* A total rises by 10 a second, with a baseline at second 2 and a gap after second 3. */
static void a_baseline_and_a_gap_of_its_source_break_a_counter(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(tmk_space) space = tmk_space_new(
        "filesystem", "", "", &(tmk_stream){.name = "x", .kind = TMK_CUMULATIVE}, 1, NULL);
    g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
    g_autoptr(GBytes) packed = tmk_layout_pack(layout);
    scratch_store_add_layout(store, packed);
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
    for (int64_t second = 0; second < 5; second++) {
        frame->ts = second * TMK_SECOND;
        frame->tile_flags[0] = second == 2 ? TMK_TILE_BASELINE : 0;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = 10 * second});
        tmk_frame_writer_add(writer, frame);
    }
    g_autoptr(GBytes) frames = tmk_frame_writer_finish(writer, NULL);
    scratch_store_add_frames(store, "a", 1, frames, NULL);
    scratch_file_run(store->path, "INSERT INTO tmk_gaps(ts, dur, host, source)"
                                  " SELECT 3100000000, 1, id, 'filesystems' FROM tmk_hosts");
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine,
                  "SELECT value_at('a', 'filesystem.x', '', ns(value))"
                  " FROM json_each('[\"0.5s\", \"1.5s\", \"2.5s\", \"3.5s\"]')",
                  "5; NULL; 25; NULL");
    assert_answer(engine,
                  "SELECT t.value FROM json_each('[1, 2, 3]') j,"
                  " tiles('a', 'filesystem.x', j.value * ns('1s')) t WHERE kind = 'tile'",
                  "10; NULL; 10");
}

static void bad_arguments_are_explained(void **state)
{
    tmk_engine *engine = ((store_twins *)*state)->engines[LIFE_RUNNING];
    assert_refused(engine, "SELECT value_at('a', 'solo', '', '5m')", "'5m' is not a time");
    assert_refused(engine, "SELECT increase(host, name, '', 0, now()) FROM host_streams",
                   "at most 31 days");
}

/* Some of the gaps are another source's, which says nothing about these counters. */
static void add_gaps(store_twins *twins)
{
    plain_run(twins->history->plain,
              "CREATE TABLE gaps AS SELECT ts + 7 AS ts, (rowid %% 4) * 900000000 AS dur, host,"
              " iif(rowid %% 3, 'tame', 'sched') AS source FROM cells WHERE rowid %% 293 = 0");
    g_autoptr(sql_answer) script = answer_from_plain(
        twins->history->plain,
        "SELECT group_concat(printf('INSERT INTO tmk_gaps(ts, dur, host, source) SELECT %d, %d, id,"
        " %Q FROM tmk_hosts WHERE name = %Q', ts, dur, source, host), ';') FROM gaps");
    for (int life = 0; life < LIVES; life++) {
        g_autofree char *all = g_strdup_printf("BEGIN; DELETE FROM tmk_gaps; %s; COMMIT",
                                               g_array_index(script->values, answer_value, 0).text);
        scratch_file_run(twins->stores[life]->path, all);
    }
}

static int set_up(void **state)
{
    twins_set_up(state);
    add_gaps(*state);
    plain_run(((store_twins *)*state)->history->plain, "%s", steps);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_follows_the_definition),
        cmocka_unit_test(an_increase_follows_the_definition),
        cmocka_unit_test(what_was_not_measured_is_null),
        cmocka_unit_test(samples_far_apart_say_nothing_of_the_time_between),
        cmocka_unit_test(a_baseline_and_a_gap_of_its_source_break_a_counter),
        cmocka_unit_test(bad_arguments_are_explained),
    };
    return cmocka_run_group_tests(tests, set_up, twins_tear_down);
}
