#include "tests/soak/crash/witness.h"

#include <glib.h>
#include <signal.h>
#include <sqlite3.h>
#include <time.h>

const char *const chore_names[CHORES] = {"creation", "ingest",    "import",    "compaction",
                                         "roll-up",  "retention", "shrinking", "checkpoint"};

static const struct {
    const char *start;
    chore chore;
} signs[] = {
    {"PRAGMA application_id =", CHORE_CREATION},
    {"INSERT INTO tmk_journal", CHORE_INGEST},
    {"INSERT INTO tmk_imports", CHORE_IMPORT},
    {"UPDATE tmk_hosts SET compacted", CHORE_COMPACTION},
    {"DELETE FROM tmk_journal", CHORE_COMPACTION},
    {"UPDATE tmk_host_spaces SET rolled", CHORE_ROLLUP},
    {"UPDATE tmk_kept SET expired", CHORE_RETENTION},
    {"PRAGMA incremental_vacuum", CHORE_SHRINKING},
    {"PRAGMA wal_checkpoint", CHORE_CHECKPOINT},
};

static witness *watching;

static void set_off_kill(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = watching->delay_ns}, NULL);
}

static int on_statement(unsigned event, void *db, void *statement, G_GNUC_UNUSED void *detail)
{
    if (event == SQLITE_TRACE_PROFILE) { /* It has ended. */
        watching->doing = sqlite3_get_autocommit(db) ? 0 : watching->doing;
        return 0;
    }
    const char *sql = sqlite3_sql(statement);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (!g_str_has_prefix(sql + (*sql == ' '), signs[i].start)) {
            continue;
        }
        watching->doing |= 1U << signs[i].chore;
        if (signs[i].chore == watching->target && watching->countdown > 0 &&
            --watching->countdown == 0) {
            set_off_kill();
        }
    }
    return 0;
}

static int on_connection(sqlite3 *db, G_GNUC_UNUSED char **message,
                         G_GNUC_UNUSED const sqlite3_api_routines *routines)
{
    return sqlite3_db_readonly(db, "main")
               ? SQLITE_OK
               : sqlite3_trace_v2(db, SQLITE_TRACE_STMT | SQLITE_TRACE_PROFILE, on_statement, db);
}

void witness_start(witness *record)
{
    watching = record;
    sqlite3_auto_extension((void (*)(void))on_connection);
}
