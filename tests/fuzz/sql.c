/* Users' SQL: the guard, the functions, and the arguments and filters of the tables. */
#include "tests/fuzz/fuzz.h"

#include "tests/fuzz/sample_store.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/time.h>

static tmk_engine *engine;

static void interrupt(G_GNUC_UNUSED int number)
{
    tmk_engine_interrupt(engine);
}

static void start(void)
{
    g_bytes_unref(sample_store_make());
    engine = tmk_engine_open(SAMPLE_STORE, NULL);
    /* These stand in for a worker's limits on memory and time. */
    sqlite3_hard_heap_limit64(32 << 20);
    g_assert(sigaction(SIGVTALRM,
                       &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                       NULL) == 0);
    fuzz_seed_texts(sample_queries);
    FUZZ_SEED_TEXTS(
        "SELECT ago('1h30m'), ns('2026-03-01T14:03:07.25+01:00'), ns('1.5s'), store_bytes()",
        "SELECT iso(-9223372036854775807), iso(1e18)",
        "SELECT bucket(9223372036854775807, '7s'), bucket(-5, 3)",
        "SELECT percentile(value, 99.9) FROM samples GROUP BY tile",
        "SELECT * FROM series('s.total', 9223372036854775807, -9223372036854775807, 1e30, 'tile')",
        "SELECT * FROM span_stats(-9223372036854775807, 9223372036854775807, 'h*')",
        "SELECT * FROM sched WHERE ts BETWEEN -1e19 AND 9223372036854775807 AND dur > 0.5",
        "SELECT * FROM events e JOIN threads t ON t.ts <= e.ts WHERE arrival >= '1' LIMIT 2",
        "SELECT nme FROM schema; ", "SELECT * FROM spanz", "PRAGMA table_info(spans)",
        "DELETE FROM tmk_hosts");
}

static void run(const uint8_t *data, size_t size)
{
    g_autofree char *sql = fuzz_text(data, size);
    const struct timeval deadline = {.tv_usec = 100000};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){deadline, deadline}, NULL);
    sample_store_query(engine, sql);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
}

const fuzz_target fuzz_sql = {.name = "sql", .start = start, .run = run, .weight = 2};
