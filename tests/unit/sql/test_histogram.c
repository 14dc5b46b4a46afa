/* The aggregate `histogram`, and the table `bins` that shows it. */
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#define BINS(columns, call, values, unit)                                                          \
    "SELECT " columns " FROM bins((SELECT " call " FROM json_each('[" values "]')), " unit ")"

typedef struct {
    scratch_store *store;
    tmk_engine *engine;
} fixture;

static tmk_engine *engine_of(void **state)
{
    return ((fixture *)*state)->engine;
}

/* Values of both signs and many sizes, with many on an edge. */
#define SCATTERED                                                                                  \
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 600),"               \
    " v(x) AS MATERIALIZED (SELECT (i * 7919 % 41 - 20) * pow(10, i % 5) / 1000 FROM n) "

static void every_bin_counts_what_lies_between_its_edges(void **state)
{
    static const char *const scales[] = {"NULL", "'log2'", "'1-2-5'", "0.1", "0.7", "3", "'25ns'"};
    for (size_t i = 0; i < G_N_ELEMENTS(scales); i++) {
        g_autofree char *sql = g_strconcat(
            SCATTERED "SELECT sum(count), round(sum(share), 9) = 1, count(*) > 10,"
                      " sum(count != (SELECT count(*) FROM v WHERE iif(low = high, x = low,"
                      "   x >= low AND x < high AND (x != 0 OR count > 0))))"
                      " FROM bins((SELECT histogram(x, ",
            scales[i], ") FROM v))", NULL);
        assert_answer(engine_of(state), sql, "601,1,1,0");
    }
}

static void edges_follow_the_scale(void **state)
{
    assert_answer(engine_of(state),
                  BINS("label, count", "histogram(value)", "1, 2, 3, 4, null, 100, 0, -2", "NULL"),
                  "'-2 to -1',1; '-1 to 0',0; '0',1; '0 to 1',0; '1 to 2',1; '2 to 4',2;"
                  " '4 to 8',1; '8 to 64',0; '64 to 128',1");
    assert_answer(
        engine_of(state),
        BINS("label, bar", "histogram(value, '1-2-5')", "1e6, 1999999, 1.5e6, 2e6", "'ns'"),
        "'1.00 ms to 2.00 ms','##############################';"
        " '2.00 ms to 5.00 ms','##########'");
    assert_answer(engine_of(state), BINS("label", "histogram(value, 0.1)", "0.3", "'ratio'"),
                  "'30.0% to 40.0%'");
}

static void each_group_has_its_own(void **state)
{
    assert_answer(engine_of(state),
                  "SELECT odd, label, count FROM (SELECT value % 2 AS odd, histogram(value, 4) AS h"
                  " FROM json_each('[1, 2, 3, 4]') GROUP BY 1), bins(h)",
                  "0,'0 to 4',1; 0,'4 to 8',1; 1,'0 to 4',2");
    assert_answer(engine_of(state), "SELECT histogram(dur) FROM spans", "'[]'");
}

static void bad_arguments_are_explained(void **state)
{
    tmk_engine *engine = engine_of(state);
    assert_refused(engine, "SELECT histogram()", "give a value");
    assert_refused(engine, "SELECT histogram(1, 0)", "a width");
    assert_refused(engine, "SELECT histogram(1, 'log')", "'log2'");
    assert_refused(engine, "SELECT histogram('many')", "finite number");
    assert_refused(engine, "SELECT histogram(9e999)", "finite number");
    assert_refused(engine, "SELECT histogram(1e300, 1)", "wider");
    assert_refused(engine, "SELECT histogram(1.7e308)", "too large");
    assert_refused(engine,
                   "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n)"
                   " SELECT histogram(i, 1) FROM n",
                   "more than 10000 bins");
    assert_refused(engine, "SELECT * FROM bins('[1]')", "a result of histogram");
    assert_refused(engine, "SELECT * FROM bins", "a result of histogram");
}

static int set_up(void **state)
{
    fixture *made = g_new(fixture, 1);
    made->store = scratch_store_new();
    made->engine = tmk_engine_open(made->store->path, NULL);
    *state = made;
    return 0;
}

static int tear_down(void **state)
{
    fixture *old = *state;
    tmk_engine_close(old->engine);
    scratch_store_free(old->store);
    g_free(old);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bin_counts_what_lies_between_its_edges),
        cmocka_unit_test(edges_follow_the_scale),
        cmocka_unit_test(each_group_has_its_own),
        cmocka_unit_test(bad_arguments_are_explained),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
