/* Every query in docs/cookbook.md finds what was planted for it in troubled_fleet.c. */
#include "tests/unit/cookbook/troubled_fleet.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/unit.h"

typedef struct {
    const char *question;
    const char *columns; /* Of the query's first rows, */
    int rows;            /* this many, or all for -1. */
    const char *answer;
} expectation;

static const expectation expectations[] = {
    {"Which hosts are busiest?", "cpus_in_use || '', host = 'web-3'", 2, "'1.1',1; '0.4',0"},
    {"Which host is unlike the others?",
     "sum(host = 'web-3' AND name = 'cpu.user'),"
     " sum(host = 'web-5' AND name = 'cgroup.throttled_time'), sum(host NOT IN ('web-3', 'web-5'))",
     -1, "1,1,0"},
    {"Which file system fills up first?", "host, mount, hours_left", -1, "'db-1','/data',2"},
    {"Which disk is slow to write?", "host = 'db-1' AND disk = 'sdb', write_ns", 2,
     "1,40000000; 0,1000000"},
    {"Which containers are held back by their CPU limit?", "host, cgroup, percent_of_worst_minute",
     -1, "'web-5','/api',25"},
    {"What was killed for memory, and how much did the host have?",
     "host, victim, resident_bytes >> 30, available_bytes >> 30", -1, "'db-1','report',1,4"},
    {"Which programs keep failing?", "name, signal, exit_code, times", -1,
     "'rotate',NULL,2,3; 'report',9,NULL,1"},
    {"What is stuck right now?", "host, name, open_ns >= ns('20m')", -1, "'db-1','migrate',1"},
    {"How long do requests take?", "label, count", -1,
     "'5.00 ms to 10.0 ms',1890; '10.0 ms to 50.0 ms',0; '50.0 ms to 100 ms',30"},
    {"Did the last deploy make requests slower?",
     "name, old_p99_ns / 1000000, new_p99_ns / 1000000", -1,
     "'checkout',6,66; 'render',1,61; 'query',3,3"},
    {"What else changed at the last deploy?",
     "sum(name = 'tcp.retransmits' AND round(before) = 2 AND round(after) = 50),"
     " sum(name NOT IN ('tcp.retransmits', 'checkout', 'render'))",
     -1, "1,0"},
    {"Why are some requests slow?", "cause, host, span, subject, count", -1,
     "'preempted','web-3','render','backup',30"},
    {"Which steps do requests spend their time in?", "name, total_ns / 100000000", -1,
     "'query',57; 'checkout',38; 'render',37"},
    {"What held up the slowest request?", "host, name, dur", -1,
     "'web-3','checkout',2000000; 'web-3','query',3000000; 'web-3','render',61060000"},
    {"Which requests are behind the slow renders?", "*", -1, "'web-3','checkout',30,61060000"},
    {"Were the slowest requests running, or waiting?",
     "host, running_ns, preempted_ns, blocked_ns, unknown_ns", 1,
     "'web-3',3060000,60000000,3000000,0"},
    {"Who takes the CPU from my requests?", "*", -1, "'web-3','backup',30,1800000000"},
    {"What do my requests block on?", "blocked_in, waits, longest_ns", -1,
     "'recvfrom',1920,3000000"},
    {"What did a job cost its host?",
     "host, round(cpu_ns / 1e9, 3), round(written_bytes / 1048576, 3)", -1, "'db-1',12,60"},
    {"Who had the CPUs around the last trigger?",
     "comm, running_ns / 1000000, host IN ('web-3', 'web-4')", -1,
     "'backup',60,1; 'shop',6,1; 'shop',6,1"},
    {"Can I trust the last hour's data?", "summary", 1,
     "'web-2 has a gap in sdk for 2.00 s, with 17 lost: the buffer was full.'"},
};

/* Each section's heading and its query, in turn. */
static GPtrArray *read_cookbook(void)
{
    g_autofree char *page = NULL;
    assert_true(g_file_get_contents(COOKBOOK_PATH, &page, NULL, NULL));
    g_auto(GStrv) sections = g_strsplit(page, "\n## ", -1);
    assert_null(strstr(sections[0], "```"));
    GPtrArray *recipes = g_ptr_array_new_with_free_func(g_free);
    for (char **section = sections + 1; *section != NULL; section++) {
        g_auto(GStrv) parts = g_strsplit(*section, "```", -1);
        if (g_strv_length(parts) != 3 || !g_str_has_prefix(parts[1], "sql\n")) {
            fail_msg("this section needs one block of SQL, and no other block:\n%s", *section);
        }
        g_ptr_array_add(recipes, g_strndup(*section, strcspn(*section, "\n")));
        g_ptr_array_add(recipes, g_strdup(parts[1] + strlen("sql\n")));
    }
    return recipes;
}

static const expectation *expectation_for(const char *question)
{
    for (size_t i = 0; i < G_N_ELEMENTS(expectations); i++) {
        if (g_str_equal(expectations[i].question, question)) {
            return &expectations[i];
        }
    }
    fail_msg("the cookbook asks '%s'; plant its answer, and add it to the expectations", question);
    return NULL;
}

static void every_query_finds_its_answer(G_GNUC_UNUSED void **state)
{
    g_autoptr(scratch_store) store = troubled_fleet_new();
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    g_autoptr(GPtrArray) recipes = read_cookbook();
    for (size_t i = 0; i < recipes->len; i += 2) {
        const expectation *expected = expectation_for(recipes->pdata[i]);
        g_autofree char *sql = g_strdup_printf("SELECT %s FROM (%s) LIMIT %d", expected->columns,
                                               (const char *)recipes->pdata[i + 1], expected->rows);
        assert_answer(engine, sql, expected->answer);
    }
    assert_int_equal(recipes->len / 2, G_N_ELEMENTS(expectations));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_query_finds_its_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
