/* `series` gives what its definition in docs/sql.md gives when it is spelled out in plain SQL. */
#include "base/clock.h"
#include "tests/unit/sql/twins.h"
#include "tests/unit/unit.h"

#define COLUMNS "ts, host, tile, count, min, max, avg, last, delta, rate"

/* Each sample with the increase that belongs to it, and the time that the increase covers. */
static const char increases[] =
    "CREATE TABLE increases AS"
    " SELECT name, host, tile, ts, value, increase, iif(increase IS NULL, NULL, since_last) covered"
    " FROM (SELECT *, iif(era = lag(era) OVER w, ts - lag(ts) OVER w, NULL) AS since_last,"
    "         CASE WHEN kind = 'delta' THEN value"
    "              WHEN era = lag(era) OVER w AND (kind = 'gauge' OR value >= lag(value) OVER w)"
    "              THEN value - lag(value) OVER w END AS increase"
    "       FROM cells WHERE value IS NOT NULL AND name NOT GLOB 'wild.*'"
    "       WINDOW w AS (PARTITION BY name, host, tile ORDER BY ts));"
    "CREATE INDEX increases_by_name ON increases(name, host, tile, ts)";

typedef struct {
    const char *name;
    int64_t step;
    const char *since, *until; /* As SQL. */
    const char *group_by;
    const char *condition;
} series_call;

static char *spell_out(const series_call *call)
{
    g_autofree char *step = g_strdup_printf("%" G_GINT64_FORMAT, call->step);
    return g_strdup_printf(
        "WITH by_tile AS ("
        "  SELECT ts - (ts %% %s + %s) %% %s AS start, name, host, tile, count(*) n,"
        "    min(value) low, max(value) high, total(value) sum, max(ts) newest,"
        "    sum(increase) delta, sum(iif(covered, increase, NULL)) * 1e9 / sum(covered) rate"
        "  FROM increases WHERE name = '%s' AND ifnull(ts >= %s, 1) AND ifnull(ts < %s, 1)"
        "  GROUP BY 1, 2, 3, 4),"
        " grouped(" COLUMNS ") AS ("
        "  SELECT start, %s, %s, sum(n), min(low), max(high), sum(sum) / sum(n), sum(i.value),"
        "    sum(delta), sum(rate)"
        "  FROM by_tile b JOIN increases i"
        "    ON (i.name, i.host, i.tile, i.ts) = (b.name, b.host, b.tile, b.newest)"
        "  GROUP BY 1, 2, 3)"
        " SELECT * FROM (SELECT CAST(ts AS INTEGER) ts, CAST(host AS TEXT) host,"
        "   CAST(tile AS TEXT) tile, count, min, max, avg, last, delta, rate FROM grouped)"
        " WHERE %s",
        step, step, step, call->name, call->since, call->until,
        strcmp(call->group_by, "fleet") == 0 ? "NULL" : "b.host",
        strcmp(call->group_by, "tile") == 0 ? "b.tile" : "NULL", call->condition);
}

static size_t check(store_twins *twins, const series_call *call)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT " COLUMNS " FROM series('%s', %" G_GINT64_FORMAT ", %s, %s, '%s') WHERE %s",
        call->name, call->step, call->since, call->until, call->group_by, call->condition);
    g_autofree char *plain_sql = spell_out(call);
    return assert_twins_match(twins, sql, plain_sql);
}

static const char *const names[] = {"tame.total", "tame.seconds", "tame.level",
                                    "tame.steps", "tame.ratio",   "solo"};
static const char *const groupings[] = {"tile", "host", "fleet"};
static const int64_t steps[] = {TMK_SECOND, 7 * TMK_SECOND, TMK_MINUTE, 1234567891, 24 * TMK_HOUR};

static void every_kind_and_grouping_follows_the_definition(void **state)
{
    for (size_t name = 0; name < G_N_ELEMENTS(names); name++) {
        for (size_t group = 0; group < G_N_ELEMENTS(groupings); group++) {
            series_call call = {.name = names[name],
                                .step = 10 * TMK_SECOND,
                                .since = "NULL",
                                .until = "NULL",
                                .group_by = groupings[group],
                                .condition = "1"};
            assert_true(check(*state, &call) > 0);
        }
    }
}

static series_call pick_call(GRand *random)
{
    series_call call = {.since = "NULL", .until = "NULL", .condition = "1"};
    call.name = PICK(random, names);
    call.step = PICK(random, steps);
    call.group_by = PICK(random, groupings);
    return call;
}

static void an_increase_is_counted_from_before_since(void **state)
{
    store_twins *twins = *state;
    int with_rows = 0;
    for (int query = 0; query < 100; query++) {
        g_autofree char *since = twins_pick_value(twins, "cells", "ts");
        g_autofree char *until = twins_pick_value(twins, "cells", "ts");
        series_call call = pick_call(twins->random);
        call.since = one_in(twins->random, 6) ? "NULL" : since;
        call.until = one_in(twins->random, 3) ? "NULL" : until;
        with_rows += check(twins, &call) > 0;
    }
    assert_true(with_rows > 30);
}

static void conditions_choose_rows_and_never_change_them(void **state)
{
    static const char *const columns[] = {"ts", "host", "tile"};
    store_twins *twins = *state;
    int with_rows = 0;
    for (int query = 0; query < 150; query++) {
        g_autofree char *condition =
            twins_pick_condition(twins, "cells", PICK(twins->random, columns));
        series_call call = pick_call(twins->random);
        call.condition = condition;
        with_rows += check(twins, &call) > 0;
    }
    assert_true(with_rows > 30);
}

static void a_step_may_be_text_and_the_rest_left_out(void **state)
{
    series_call call = {"solo", 90 * TMK_SECOND, "NULL", "NULL", "tile", "1"};
    g_autofree char *plain_sql = spell_out(&call);
    assert_twins_match(*state, "SELECT " COLUMNS " FROM series('solo', '90s')", plain_sql);
}

static void arguments_may_come_from_a_join(void **state)
{
    assert_twins_match(*state,
                       "SELECT s.name, sum(count) FROM streams s, series(s.name, '1h') GROUP BY 1",
                       "SELECT name, count(value) FROM cells GROUP BY 1");
}

/* Only increases between two samples of the range count. */
static void series_stats_gives_a_row_for_each_series(void **state)
{
    store_twins *twins = *state;
    static const char *const globs[] = {"tame.*", "tame.t*", "solo"};
    int with_rows = 0;
    for (int query = 0; query < 40; query++) {
        g_autofree char *since = twins_pick_value(twins, "cells", "ts");
        const char *first = query % 4 == 0 ? "NULL" : since;
        const char *glob = PICK(twins->random, globs);
        g_autofree char *sql = g_strdup_printf("SELECT name, host, tile, count, min, max, avg, "
                                               "last, delta FROM series_stats('%s', %s)",
                                               glob, first);
        g_autofree char *plain_sql = g_strdup_printf(
            "SELECT name, host, tile, count(*), min(value), max(value), avg(value), min(newest),"
            "  sum(iif(place > 1 OR name = 'tame.steps', increase, NULL))"
            " FROM (SELECT *, row_number() OVER (w ORDER BY ts) AS place,"
            "         first_value(value) OVER (w ORDER BY ts DESC) AS newest"
            "       FROM increases WHERE name GLOB '%s' AND ifnull(ts >= %s, 1)"
            "       WINDOW w AS (PARTITION BY name, host, tile))"
            " GROUP BY 1, 2, 3",
            glob, first);
        with_rows += assert_twins_match(twins, sql, plain_sql) > 0;
    }
    assert_true(with_rows > 20);
}

/* Each side of these is narrow enough for SQLite to want a scan of its own. */
static void null_arguments_hold_under_an_or(void **state)
{
    static const char either[] = "(host = '7' AND name = 'solo') OR (host = 'Alpha' AND name = "
                                 "'tame.level')";
    g_autofree char *sql = g_strconcat(
        "SELECT host, name, tile, count FROM series_stats('*', NULL) WHERE ", either, NULL);
    g_autofree char *plain_sql =
        g_strconcat("SELECT host, name, tile, count(value) FROM cells WHERE ", either,
                    " GROUP BY 1, 2, 3", NULL);
    assert_true(assert_twins_match(*state, sql, plain_sql) > 1);

    g_autofree char *ts = twins_pick_value(*state, "cells", "ts / 1000000000 * 1000000000");
    g_autofree char *condition =
        g_strdup_printf("(ts = %s AND host = '7' AND tile = '') OR (ts > 0 AND ts < 9e18 AND "
                        "host = 'Alpha' AND tile = '') OR (ts = 0 AND host = '7')",
                        ts);
    series_call call = {"solo", TMK_SECOND, "NULL", "NULL", "tile", condition};
    assert_true(check(*state, &call) > 0);
}

static void a_null_argument_that_sqlite_would_compare_is_refused(void **state)
{
    tmk_engine *engine = ((store_twins *)*state)->engines[LIFE_RUNNING];
    g_autoptr(GString) sql =
        g_string_new("SELECT count(*) > 0 FROM series('solo', '1h', NULL) WHERE 1");
    for (int i = 0; i < 13; i++) {
        g_string_append_printf(sql, " AND count > -%d", i);
    }
    assert_answer(engine, sql->str, "1");
    g_string_append(sql, " AND count > -13");
    assert_refused(engine, sql->str, "cannot pass NULL as 'since'");
    g_string_replace(sql, "NULL", "-9e18", 1);
    assert_answer(engine, sql->str, "1");
}

static void bad_arguments_are_explained(void **state)
{
    tmk_engine *engine = ((store_twins *)*state)->engines[LIFE_RUNNING];
    assert_refused(engine, "SELECT * FROM series('tame.totl', '1s')", "tame.total");
    assert_refused(engine, "SELECT * FROM series('solo')", "step");
    assert_refused(engine, "SELECT * FROM series('solo', 0)", "step");
    assert_refused(engine, "SELECT * FROM series('solo', -5)", "step");
    assert_refused(engine, "SELECT * FROM series('solo', 'soon')", "soon");
    assert_refused(engine, "SELECT * FROM series('solo', '1s', NULL, NULL, 'rack')", "fleet");
    assert_refused(engine, "SELECT * FROM series('tame.*', '1s')", "WHERE s.name GLOB 'tame.*'");
    assert_refused(engine, "SELECT * FROM outliers() WHERE group_by = 'rack'",
                   "outliers: for 'group_by'");
}

static void names_and_hosts_are_written_alike_everywhere(void **state)
{
    assert_twins_match(*state, "SELECT DISTINCT name FROM series_stats('tame')",
                       "SELECT DISTINCT name FROM cells WHERE name GLOB 'tame.*'");
    assert_twins_match(*state, "SELECT DISTINCT name FROM series_stats('[!t]*')",
                       "SELECT DISTINCT name FROM cells WHERE name NOT GLOB 't*'");
    static const char *const cases[][2] = {
        {"'[!7]*'", "host != '7'"},
        {"'[7]'", "host = '7'"},
        {"7", "host = '7'"},
        {"'[ \"7\", \"Alpha\" ]'", "host IN ('7', 'Alpha')"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *sql = g_strdup_printf("SELECT host FROM timelines(%s)", cases[i][0]);
        g_autofree char *plain_sql =
            g_strconcat("SELECT DISTINCT host FROM spans WHERE ", cases[i][1], NULL);
        assert_true(assert_twins_match(*state, sql, plain_sql) > 0);
    }
}

/* This history drops tame.ratio from its space, starts a baseline, and brings the stream back. */
static void a_baseline_counts_while_the_stream_is_away(G_GNUC_UNUSED void **state)
{
    store_twins *twins = twins_new(4);
    plain_run(twins->history->plain, "%s", increases);
    series_call call = {"tame.ratio", 10 * TMK_SECOND, "NULL", "NULL", "tile", "1"};
    assert_true(check(twins, &call) > 0);
    twins_free(twins);
}

static void rollups_alone_give_the_same_for_whole_minutes(G_GNUC_UNUSED void **state)
{
    static const int64_t whole_steps[] = {TMK_MINUTE, 7 * TMK_MINUTE, 24 * TMK_HOUR};
    store_twins *twins = twins_new(history_seed());
    plain_run(twins->history->plain, "%s", increases);
    scratch_store *store = twins->stores[LIFE_ROLLED];
    tmk_engine *engine = twins->engines[LIFE_ROLLED];
    assert_answer(engine, "SELECT bytes > 0 FROM retention WHERE kind = 'rollups'", "1");
    scratch_store_wait(store, 2 * TMK_HOUR);
    store->settings.keep_samples_ns = TMK_SECOND;
    scratch_store_reopen(store);
    scratch_store_wait(store, TMK_HOUR);
    assert_answer(engine, "SELECT count(*) FROM samples", "0");
    for (int query = 0; query < 60; query++) {
        g_autofree char *ts = twins_pick_value(twins, "cells", "ts");
        g_autofree char *minute = g_strdup_printf("%s / 60000000000 * 60000000000", ts);
        series_call call = pick_call(twins->random);
        call.step = PICK(twins->random, whole_steps);
        call.since = query % 3 == 0 ? minute : "NULL";
        call.until = query % 3 == 1 ? minute : "NULL";
        assert_true(check(twins, &call) > 0 || query % 3 != 2);
    }
    twins_free(twins);
}

static int set_up(void **state)
{
    twins_set_up(state);
    plain_run(((store_twins *)*state)->history->plain, "%s", increases);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_and_grouping_follows_the_definition),
        cmocka_unit_test(an_increase_is_counted_from_before_since),
        cmocka_unit_test(conditions_choose_rows_and_never_change_them),
        cmocka_unit_test(a_baseline_counts_while_the_stream_is_away),
        cmocka_unit_test(rollups_alone_give_the_same_for_whole_minutes),
        cmocka_unit_test(a_step_may_be_text_and_the_rest_left_out),
        cmocka_unit_test(arguments_may_come_from_a_join),
        cmocka_unit_test(series_stats_gives_a_row_for_each_series),
        cmocka_unit_test(null_arguments_hold_under_an_or),
        cmocka_unit_test(a_null_argument_that_sqlite_would_compare_is_refused),
        cmocka_unit_test(names_and_hosts_are_written_alike_everywhere),
        cmocka_unit_test(bad_arguments_are_explained),
    };
    return cmocka_run_group_tests(tests, set_up, twins_tear_down);
}
