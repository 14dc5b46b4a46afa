#include "tests/unit/sql/twins.h"

#include "tests/unit/unit.h"

enum {
    TICKS = 500
};

store_twins *twins_new(uint32_t seed)
{
    store_twins *twins = g_new0(store_twins, 1);
    twins->random = g_rand_new_with_seed(seed);
    twins->history = history_new(seed, TICKS);
    for (int life = 0; life < LIVES; life++) {
        g_autoptr(GError) error = NULL;
        twins->stores[life] = scratch_store_live(twins->history, life);
        twins->engines[life] = tmk_engine_open(twins->stores[life]->path, &error);
        assert_no_error(error);
    }
    return twins;
}

void twins_free(store_twins *twins)
{
    for (int life = 0; life < LIVES; life++) {
        tmk_engine_close(twins->engines[life]);
        scratch_store_free(twins->stores[life]);
    }
    history_free(twins->history);
    g_rand_free(twins->random);
    g_free(twins);
}

int twins_set_up(void **state)
{
    *state = twins_new(history_seed());
    return 0;
}

int twins_tear_down(void **state)
{
    if (*state != NULL) {
        twins_free(*state);
    }
    return 0;
}

static size_t compare(store_twins *twins, const char *sql, const char *plain_sql, double tolerance)
{
    g_autoptr(sql_answer) expected = answer_from_plain(twins->history->plain, plain_sql);
    answer_sort(expected);
    for (int life = 0; life < LIVES; life++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(sql_answer) actual = answer_from_engine(twins->engines[life], sql, &error);
        if (actual == NULL) {
            fail_msg("%s\nin the %s store: %s", sql, life_names[life], error->message);
        }
        answer_sort(actual);
        g_autofree char *difference = answer_difference(expected, actual, tolerance);
        if (difference != NULL) {
            fail_msg("%s\nin the %s store: %s", sql, life_names[life], difference);
        }
    }
    return answer_rows(expected);
}

size_t assert_twins_agree(store_twins *twins, const char *sql)
{
    return compare(twins, sql, sql, 0);
}

size_t assert_twins_match(store_twins *twins, const char *sql, const char *plain_sql)
{
    return compare(twins, sql, plain_sql, 1e-9);
}

char *twins_pick_value(store_twins *twins, const char *table, const char *column)
{
    /* Text goes as hexadecimal, because some is not UTF-8. */
    g_autofree char *sql = g_strdup_printf(
        "SELECT iif(typeof(v) = 'text' AND instr(hex(v), 'FF'),"
        "           '(x''' || hex(v) || ''' || '''')', quote(v))"
        " FROM (SELECT %s AS v FROM %s WHERE rowid = 1 + %u %% (SELECT max(rowid) FROM %s))",
        column, table, g_rand_int(twins->random), table);
    g_autoptr(sql_answer) answer = answer_from_plain(twins->history->plain, sql);
    assert_int_equal(answer_rows(answer), 1);
    return g_strdup(g_array_index(answer->values, answer_value, 0).text);
}

/* In these, @ is the column, and $ and # are two of its values. */
static const char *const for_any_type[] = {"@ = $",
                                           "@ = $",
                                           "$ = @",
                                           "@ IS $",
                                           "@ != $",
                                           "@ IN ($, #)",
                                           "@ IN ($, $, NULL)",
                                           "@ NOT IN ($)",
                                           "(@ = $ OR @ = #)",
                                           "@ = $ AND @ = #",
                                           "@ = NULL",
                                           "@ IS NULL",
                                           "@ IS NOT NULL",
                                           "@ > NULL",
                                           "@ = CAST($ AS BLOB)",
                                           "@ < x'00'",
                                           "@ >= $",
                                           "@ < $",
                                           "+@ = $",
                                           "@ IN (SELECT $)"};

static const char *const for_numbers[] = {
    "@ > $",
    "@ <= $",
    "$ > @",
    "@ BETWEEN min($, #) AND max($, #)",
    "@ >= $ AND @ < $ + 20000000000",
    "@ > $ - 1 AND @ < $ + 1",
    "@ > $ AND @ > #",
    "(@ < min($, #) OR @ > max($, #))",
    "@ = '$'",
    "@ >= ' $ '",
    "@ < 'text'",
    "@ > 'text'",
    "@ = $.0",
    "@ >= $.0",
    "@ <= $.5",
    "@ > -0.5",
    "@ < 1e300",
    "@ > -9e999",
    "@ >= 9223372036854775808.0",
    "@ > 9223372036854775807",
    "@ < -9223372036854775808",
    "@ >= -9223372036854775808",
    "@ GLOB '*7'",
};

static const char *const for_text[] = {
    "@ = upper($)",
    "@ = upper($) COLLATE NOCASE",
    "@ COLLATE NOCASE IN (upper($), #)",
    "@ = $ || ' ' COLLATE RTRIM",
    "@ GLOB $",
    "@ GLOB substr($, 1, 2) || '*'",
    "@ GLOB '*' || substr($, -2)",
    "@ GLOB '[a-c]*'",
    "@ GLOB '[^a]?*'",
    "@ GLOB 'caf?'",
    "@ GLOB NULL",
    "@ GLOB 7",
    "@ GLOB '*a*' AND @ GLOB '*l*'",
    "@ NOT GLOB '*a'",
    "@ LIKE upper($)",
    "$ GLOB @",
    "@ = ''",
    "@ = 'unheard of'",
    "@ IN (0, 1, 7, 42)",
    "@ IN (7.0, 42.0)",
    "@ = 1",
    "@ = 7",
    "@ = 42.0",
    "@ = CAST(1 AS INTEGER)",
    "@ = CAST(42 AS INTEGER)",
    "@ = $ || char(0) || 'x'",
};

char *twins_pick_condition(store_twins *twins, const char *table, const char *column)
{
    g_autofree char *first = twins_pick_value(twins, table, column);
    g_autofree char *second = twins_pick_value(twins, table, column);
    bool number = g_ascii_isdigit(first[first[0] == '-']);
    const char *pattern = one_in(twins->random, 3) ? PICK(twins->random, for_any_type)
                          : number                 ? PICK(twins->random, for_numbers)
                                                   : PICK(twins->random, for_text);
    GString *condition = g_string_new(NULL);
    for (const char *at = pattern; *at != '\0'; at++) {
        const char *part = *at == '@' ? column : *at == '$' ? first : *at == '#' ? second : NULL;
        g_string_append_len(condition, part != NULL ? part : at, part != NULL ? -1 : 1);
    }
    return g_string_free(condition, false);
}
