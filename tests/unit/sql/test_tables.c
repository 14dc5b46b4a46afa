/* The tables of samples and of the timeline answer as plain SQLite tables of the same rows do. */
#include "tests/unit/sql/twins.h"
#include "tests/unit/unit.h"

typedef struct {
    const char *name, *columns;
    const char *plain;    /* The table that values for conditions come from. */
    const char *filtered; /* The columns that conditions are about, between spaces. */
    int queries;
} table_under_test;

static const table_under_test tables[] = {
    {"samples", "ts, host, name, tile, value, flags", "cells", "ts host name tile", 120},
    {"spans", "id, ts, dur, host, pid, tid, category, name, kind, parent_id, args", "spans",
     "id ts host name dur kind", 300},
    {"events", "id, ts, host, pid, tid, class, name, args", "events", "id ts host name class", 150},
    {"entities", "id, host, name", "entities", "id host name", 40},
    {"labels", "id, host, name", "labels", "id host name", 40},
    {"event_classes", "id, host, name", "event_classes", "id host name", 40},
    {"links", "id, kind, head, tail, attribute, host", "links", "id host kind head", 60},
    {"sched",
     "ts, dur, host, cpu, pid, tid, comm, preempted, blocked_in, blocked_on, queued_ns, waker_tid, "
     "faults",
     "sched", "ts host comm cpu", 60},
    {"threads", "ts, host, pid, tid, name", "threads", "ts host name", 60},
};

static void the_stores_hold_the_history_in_different_forms(void **state)
{
    store_twins *twins = *state;
    const char *sql = "SELECT journal_bytes > 0, chunks > 0 FROM store";
    assert_answer(twins->engines[LIFE_JOURNALED], sql, "1,0");
    assert_answer(twins->engines[LIFE_RUNNING], sql, "1,1");
    assert_answer(twins->engines[LIFE_TIDIED], sql, "0,1");
}

static void every_row_comes_back(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *sql =
            g_strdup_printf("SELECT %s FROM %s", tables[i].columns, tables[i].name);
        assert_true(assert_twins_agree(*state, sql) > 20);
    }
    assert_true(assert_twins_agree(*state, "SELECT id FROM spans WHERE dur IS NULL") > 0);
}

static char *pick_query(store_twins *twins, const table_under_test *table)
{
    g_auto(GStrv) columns = g_strsplit(table->filtered, " ", -1);
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT %s FROM %s WHERE ", table->columns, table->name);
    for (int left = g_rand_int_range(twins->random, 1, 4); left > 0; left--) {
        const char *column = columns[g_rand_int_range(twins->random, 0, g_strv_length(columns))];
        g_autofree char *condition = twins_pick_condition(twins, table->plain, column);
        g_string_append(sql, condition);
        g_string_append(sql, left == 1 ? "" : one_in(twins->random, 5) ? " OR " : " AND ");
    }
    /* SQLite 3.40 turns `a = x COLLATE NOCASE OR a = y` into an IN that has lost the collation, and
     * so misses rows in any indexed table, even one of its own. */
    if (strstr(sql->str, "COLLATE") != NULL) {
        g_string_replace(sql, " OR ", " AND ", 0);
    }
    return g_string_free(sql, false);
}

static void random_conditions_select_the_same_rows(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        int with_rows = 0;
        for (int query = 0; query < tables[i].queries; query++) {
            g_autofree char *sql = pick_query(*state, &tables[i]);
            with_rows += assert_twins_agree(*state, sql) > 0;
        }
        assert_true(with_rows > tables[i].queries / 8);
    }
}

static void joins_and_subqueries_give_the_same_rows(void **state)
{
    static const char *const queries[] = {
        "SELECT child.id, parent.name FROM spans child JOIN spans parent"
        " ON parent.id = child.parent_id WHERE child.host = 'Alpha'",
        "SELECT l.id, s.ts FROM links l LEFT JOIN spans s ON s.id = l.head WHERE l.host = '7'",
        "SELECT e.id, s.ts, s.value FROM events e JOIN samples s ON s.host = e.host"
        " AND s.name = 'solo' AND s.ts BETWEEN e.ts - 2e9 AND e.ts + 2e9 WHERE e.host = '7'",
        "SELECT a.ts, a.tile, a.value - b.value FROM samples a JOIN samples b"
        " USING (ts, host, tile) WHERE a.name = 'tame.level' AND b.name = 'tame.steps'"
        " AND a.host = 'Alpha'",
        "SELECT h.column1, count(s.ts) FROM (VALUES ('alpha'), (7), (NULL), ('none')) h"
        " LEFT JOIN samples s ON s.host = h.column1 GROUP BY 1",
        "SELECT ts, value FROM samples WHERE name = 'solo'"
        " AND host IN (SELECT host FROM events WHERE ts < 0)",
        "SELECT host, name, tile FROM samples WHERE ts = (SELECT max(ts) FROM samples)",
        "SELECT ts, tile FROM samples WHERE (host, name) IN"
        " (VALUES ('7', 'solo'), ('Alpha', 'tame.level'))",
        "SELECT ts, name, tile FROM samples WHERE host = '7' OR name = 'solo' OR ts < 0",
        "SELECT id FROM spans WHERE name = 'commit' OR host = 'Alpha' OR ts < 0",
        "SELECT host, name, count(*), count(value), min(ts), max(ts) FROM samples GROUP BY 1, 2",
        "SELECT DISTINCT host, tile FROM samples",
        "SELECT count(*) FROM samples",
        "SELECT ts FROM samples WHERE name = 'solo' ORDER BY ts DESC LIMIT 7 OFFSET 3",
        "SELECT count(*) FROM (SELECT 1 FROM samples WHERE value > 0 LIMIT 100 OFFSET 50)",
        "SELECT id, args ->> 'rows' FROM spans WHERE args ->> 'rows' = 3",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        assert_true(assert_twins_agree(*state, queries[i]) > 0);
    }
}

static void the_catalogue_matches_the_rows(void **state)
{
    assert_twins_match(*state, "SELECT host FROM hosts", "SELECT DISTINCT host FROM cells");
    assert_twins_match(*state, "SELECT name, kind FROM streams",
                       "SELECT DISTINCT name, kind FROM cells");
    assert_twins_match(*state, "SELECT hosts, samples FROM store",
                       "SELECT count(DISTINCT host), count(*) FROM cells");
    assert_twins_match(*state, "SELECT count(*) FROM gaps", "SELECT 0");
}

/* What `telemark tail` relies on. */
static void ranges_of_arrival_share_out_the_rows(void **state)
{
    static const char *const shapes[][2] = {{"samples", "name = 'solo'"}, {"events", "1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        for (int third = 1; third <= 2; third++) {
            g_autofree char *all =
                g_strdup_printf("SELECT ts, host FROM %s WHERE %s", shapes[i][0], shapes[i][1]);
            g_autofree char *sql =
                g_strdup_printf("WITH cut AS (SELECT arrival * %d / 3 FROM store)"
                                " %s AND arrival <= (SELECT * FROM cut)"
                                " UNION ALL %s AND arrival > (SELECT * FROM cut)",
                                third, all, all);
            assert_true(assert_twins_match(*state, sql, all) > 0);
        }
    }
}

static void end_ts_selects_as_the_sum_does(void **state)
{
    static const char *const tables_with_ends[] = {"spans", "sched"};
    static const char *const comparisons[] = {">", ">=", "=", "<"};
    static const char shape[] = "SELECT ts, dur, host FROM %s WHERE dur IS NOT NULL AND %s %s %s";
    size_t rows = 0;
    for (size_t i = 0; i < 40; i++) {
        const char *table = tables_with_ends[i % 2];
        const char *comparison = comparisons[i / 2 % 4];
        g_autofree char *end = twins_pick_value(*state, table, "ts + ifnull(dur, 0)");
        g_autofree char *sql = g_strdup_printf(shape, table, "end_ts", comparison, end);
        g_autofree char *plain = g_strdup_printf(shape, table, "ts + dur", comparison, end);
        rows += assert_twins_match(*state, sql, plain);
    }
    assert_true(rows > 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stores_hold_the_history_in_different_forms),
        cmocka_unit_test(every_row_comes_back),
        cmocka_unit_test(random_conditions_select_the_same_rows),
        cmocka_unit_test(joins_and_subqueries_give_the_same_rows),
        cmocka_unit_test(the_catalogue_matches_the_rows),
        cmocka_unit_test(ranges_of_arrival_share_out_the_rows),
        cmocka_unit_test(end_ts_selects_as_the_sum_does),
    };
    return cmocka_run_group_tests(tests, twins_set_up, twins_tear_down);
}
