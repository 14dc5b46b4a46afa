#include "query/cli/cells.h"

#include "base/clock.h"
#include "query/cli/target.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MEANING(name) TELEMARK__V1__MEANING__MEANING_##name
#define NOON (INT64_C(1774785600) * TMK_SECOND)

typedef struct {
    const char *name;
    Telemark__V1__Meaning meaning;
    Telemark__V1__Value value;
} cell;

static Telemark__V1__Value real(double number)
{
    Telemark__V1__Value value = TELEMARK__V1__VALUE__INIT;
    value.kind_case = TELEMARK__V1__VALUE__KIND_REAL;
    value.real = number;
    return value;
}

/* Checks the last cell of a row. `units` is {counter, unit, ..., NULL}. */
static void check_row(cell *row_cells, size_t count, const char *const *units, const char *expected)
{
    Telemark__V1__Column columns[3];
    Telemark__V1__Column *column_list[3];
    Telemark__V1__Value *values[3];
    for (size_t i = 0; i < count; i++) {
        columns[i] = (Telemark__V1__Column){.name = (char *)row_cells[i].name,
                                            .meaning = row_cells[i].meaning};
        column_list[i] = &columns[i];
        values[i] = &row_cells[i].value;
    }
    g_autoptr(tmk_cells) cells = tmk_cells_new(column_list, count);
    for (; *units != NULL; units += 2) {
        tmk_cells_add_unit(cells, &(Telemark__V1__CounterUnit){.name = (char *)units[0],
                                                               .unit = (char *)units[1]});
    }
    Telemark__V1__Row row = {.n_values = count, .values = values};
    g_autofree char *text = tmk_cells_text(cells, &row, count - 1);
    assert_string_equal(text, expected);
}

/* `unit` is that of the one counter that was read, or NULL. */
static void check(const char *name, Telemark__V1__Meaning meaning, Telemark__V1__Value value,
                  const char *unit, const char *expected)
{
    const char *units[] = {unit != NULL ? "a.b" : NULL, unit, NULL};
    check_row(&(cell){name, meaning, value}, 1, units, expected);
}

static void times_are_local_or_in_seconds_if_they_have_no_date(void **state G_GNUC_UNUSED)
{
    check("t", MEANING(TIMESTAMP), tmk_sql_int(NOON + 250999999), NULL, "2026-03-29 17:30:00.250");
    check("t", MEANING(TIMESTAMP), tmk_sql_int(-1500), NULL, "@-0.000001");
    check("t", MEANING(TIMESTAMP), tmk_sql_int(INT64_MIN), NULL, "@-9223372036.854775");
}

static void quantities_and_rates_read_in_their_unit(void **state G_GNUC_UNUSED)
{
    check("v", MEANING(QUANTITY), tmk_sql_int(1536), "bytes", "1.50 KiB");
    check("v", MEANING(QUANTITY), tmk_sql_int(-1234567), "", "-1,234,567");
    check("v", MEANING(QUANTITY), tmk_sql_int(-123), "", "-123");
    check("v", MEANING(QUANTITY), real(0.125), "ratio", "12.5%");
    check("v", MEANING(QUANTITY), real(41.5), "celsius", "41.5 celsius");
    check("v", MEANING(QUANTITY), real(-INFINITY), "bytes", "-Infinity");
    check("r", MEANING(RATE), real(2 << 20), "bytes", "2.00 MiB/s");
    check("r", MEANING(RATE), real(1.5e9), "ns", "150%");
    check("d", MEANING(DURATION), tmk_sql_int(12300000), NULL, "12.3 ms");
}

static void an_aggregate_keeps_its_unit_and_arithmetic_does_not(void **state G_GNUC_UNUSED)
{
    check("MAX(s.dur)", MEANING(UNSPECIFIED), tmk_sql_int(2 * TMK_SECOND), NULL, "2.00 s");
    check("percentile(dur, 99.9)", MEANING(UNSPECIFIED), real(1500), NULL, "1.50 us");
    check("avg(value)", MEANING(UNSPECIFIED), real(2048), "bytes", "2.00 KiB");
    check("min(ts)", MEANING(UNSPECIFIED), tmk_sql_int(NOON), NULL, "2026-03-29 17:30:00.000");

    check("max(dur) / 1000", MEANING(UNSPECIFIED), tmk_sql_int(2000000), NULL, "2000000");
    check("count(value)", MEANING(UNSPECIFIED), tmk_sql_int(2048), "bytes", "2048");
    check("ts", MEANING(UNSPECIFIED), tmk_sql_int(1774785600), NULL, "1774785600");
    check("pid", MEANING(UNSPECIFIED), tmk_sql_int(123456), "bytes", "123456");
    check("x", MEANING(UNSPECIFIED), real(123456789.4), NULL, "123456789");
}

static void among_several_units_only_the_rows_name_decides(void **state G_GNUC_UNUSED)
{
    const char *units[] = {"cpu.user", "ns", "memory.total", "bytes", NULL};
    cell row[] = {{"name", MEANING(UNSPECIFIED), tmk_sql_text("memory.total")},
                  {"value", MEANING(QUANTITY), tmk_sql_int(2048)},
                  {"value", MEANING(QUANTITY), tmk_sql_int(4096)}};
    check_row(row, 2, units, "2.00 KiB");
    check_row(row + 1, 1, units, "2048");
    check_row(row, 3, units, "4096"); /* A join: the name is of one of the two values. */
}

static void no_escape_or_broken_character_reaches_the_terminal(void **state G_GNUC_UNUSED)
{
    check("n", MEANING(UNSPECIFIED), tmk_sql_text("a\033[2J\n\xC3"), NULL, "a\\x1b[2J\\n\\xc3");
    check("v", MEANING(QUANTITY), tmk_sql_int(1), "\033[2J", "1 \\x1b[2J");
    /* Outside a UTF-8 locale, the second byte of this letter would begin an escape. */
    check("n", MEANING(UNSPECIFIED), tmk_sql_text("\xC4\x9B"), NULL, "\\xc4\\x9b");
}

int main(void)
{
    g_setenv("TZ", "IST-5:30", TRUE);
    g_unsetenv("CHARSET");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_local_or_in_seconds_if_they_have_no_date),
        cmocka_unit_test(quantities_and_rates_read_in_their_unit),
        cmocka_unit_test(an_aggregate_keeps_its_unit_and_arithmetic_does_not),
        cmocka_unit_test(among_several_units_only_the_rows_name_decides),
        cmocka_unit_test(no_escape_or_broken_character_reaches_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
