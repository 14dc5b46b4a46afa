#include "tests/soak/crash/audit.h"

#include "tests/unit/sql/answer.h"

typedef struct {
    tmk_engine *engine;
    const publisher *from;
    int slots;
    int64_t *arrivals; /* For each slot: the earliest that it can have, or 0 if it is not stored. */
} host_audit;

/* A table with a row for each second and tile of a slot. */
typedef struct {
    const char *name, *kind;
    const char *columns; /* Second, tile and value. */
    int seconds, tiles;
} audited_table;

#define SECOND "(ts - %" G_GINT64_FORMAT ") / 1000000000"

static const audited_table samples = {"samples", "samples", "tile + 0, value", FRAMES_A_SLOT,
                                      PUBLISHER_TILES};
static const audited_table spans = {"spans", "timeline", "0, dur", SPANS_A_SLOT, 1};

static sql_answer *ask(const host_audit *audit, const char *columns, const char *table,
                       GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT " SECOND ", %s FROM %s WHERE host = '%d'",
                                           PUBLISHER_START_NS, columns, table, audit->from->number);
    return answer_from_engine(audit->engine, sql, error);
}

static int64_t cell(const sql_answer *answer, size_t row, size_t column)
{
    return g_array_index(answer->values, answer_value, row * answer->column_count + column).integer;
}

static bool wrong(const char *what, int64_t which, const char *fault, GError **error)
{
    return tmk_fail(error, TMK_DATA_LOSS, "%s: number %" G_GINT64_FORMAT " %s", what, which, fault);
}

/* A file's batches arrived after the end of the file before it. */
static void date_imports(host_audit *audit)
{
    int64_t earliest = 1;
    for (int first = 0; first < audit->slots; first += SLOTS_A_GROUP) {
        int64_t ended = audit->arrivals[first + SLOTS_A_GROUP - 1];
        for (int slot = first; ended > 0 && slot < first + SLOTS_A_GROUP - 1; slot++) {
            audit->arrivals[slot] = earliest;
        }
        earliest = ended;
    }
}

static bool find_stored(host_audit *audit, GError **error)
{
    const publisher *from = audit->from;
    g_autoptr(sql_answer) gaps = ask(audit, "arrival", "gaps", error);
    for (size_t row = 0; gaps != NULL && row < answer_rows(gaps); row++) {
        int64_t slot = cell(gaps, row, 0);
        if (slot < 0 || slot >= audit->slots || publisher_slot(from, (int)slot) >= from->sent ||
            audit->arrivals[slot] != 0) {
            return wrong("gaps", slot, "is doubled, or was never sent", error);
        }
        audit->arrivals[slot] = cell(gaps, row, 1);
    }
    int due = from->acknowledged;
    if (publisher_imports(from)) {
        date_imports(audit);
        due -= due % SLOTS_A_GROUP;
    }
    for (int turn = 0; gaps != NULL && turn < due; turn++) {
        if (audit->arrivals[publisher_slot(from, turn)] == 0) {
            return wrong("batches", turn, "was acknowledged, and is lost", error);
        }
    }
    return gaps != NULL;
}

static int64_t arrival_at(const host_audit *audit, const audited_table *table, int64_t second)
{
    int64_t slot = second / table->seconds;
    return second >= 0 && slot < audit->slots ? audit->arrivals[slot] : 0;
}

static bool audit_table(const host_audit *audit, const audited_table *table, int64_t *stored,
                        int64_t *expired, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT since_arrival FROM retention WHERE kind = '%s'", table->kind);
    g_autoptr(sql_answer) since = answer_from_engine(audit->engine, sql, error);
    g_autoptr(sql_answer) rows =
        since != NULL ? ask(audit, table->columns, table->name, error) : NULL;
    if (rows == NULL) {
        return false;
    }
    int count = audit->slots * table->seconds * table->tiles;
    g_autofree uint8_t *seen = g_new0(uint8_t, count + 1);
    for (size_t row = 0; row < answer_rows(rows); row++) {
        int64_t second = cell(rows, row, 0);
        int tile = (int)cell(rows, row, 1);
        if (arrival_at(audit, table, second) == 0 ||
            cell(rows, row, 2) != publisher_value(audit->from, second, tile)) {
            return wrong(table->name, second, "is of no stored batch", error);
        }
        if (seen[second * table->tiles + tile]++ > 0) {
            return wrong(table->name, second, "is doubled", error);
        }
    }
    for (int i = 0; i < count; i++) {
        int64_t arrival = arrival_at(audit, table, i / table->tiles);
        if (!seen[i] && arrival >= cell(since, 0, 0)) {
            return wrong(table->name, i / table->tiles, "is lost", error);
        }
        *stored += arrival > 0;
        *expired += arrival > 0 && !seen[i];
    }
    return true;
}

/* The row has a minute's first second, count, sum, least and most. */
static bool minute_is_right(const host_audit *audit, const sql_answer *minutes, size_t row)
{
    int64_t count = 0;
    int64_t sum = 0;
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (int64_t second = cell(minutes, row, 0); second < cell(minutes, row, 0) + 60; second++) {
        for (int tile = 0; tile < PUBLISHER_TILES && arrival_at(audit, &samples, second); tile++) {
            int64_t value = publisher_value(audit->from, second, tile);
            count++;
            sum += value;
            least = MIN(least, value);
            most = MAX(most, value);
        }
    }
    return cell(minutes, row, 1) == count && cell(minutes, row, 2) == sum &&
           cell(minutes, row, 3) == least && cell(minutes, row, 4) == most;
}

static bool audit_minutes(const host_audit *audit, int64_t stored, GError **error)
{
    g_autoptr(sql_answer) minutes =
        ask(audit, "count, CAST(round(avg * count) AS INT), CAST(min AS INT), CAST(max AS INT)",
            "series('soak.level', '1m', NULL, NULL, 'host')", error);
    if (minutes == NULL) {
        return false;
    }
    for (size_t row = 0; row < answer_rows(minutes); row++) {
        if (!minute_is_right(audit, minutes, row)) {
            return wrong("minutes", cell(minutes, row, 0) / 60, "is not its samples' sum", error);
        }
        stored -= cell(minutes, row, 1);
    }
    return stored == 0 || tmk_fail(error, TMK_DATA_LOSS, "whole minutes are lost");
}

static bool audit_host(tmk_engine *engine, const publisher *from, audit_totals *totals,
                       GError **error)
{
    int slots = (from->sent / SLOTS_A_GROUP + 1) * SLOTS_A_GROUP;
    g_autofree int64_t *arrivals = g_new0(int64_t, slots);
    host_audit audit = {.engine = engine, .from = from, .slots = slots, .arrivals = arrivals};
    int64_t before = totals->samples;
    return find_stored(&audit, error) &&
           audit_table(&audit, &spans, &totals->spans, &totals->spans_expired, error) &&
           audit_table(&audit, &samples, &totals->samples, &totals->samples_expired, error) &&
           (totals->samples == before || audit_minutes(&audit, totals->samples - before, error));
}

bool audit_store(const char *path, const publisher *publishers, audit_totals *totals,
                 GError **error)
{
    *totals = (audit_totals){0};
    g_autoptr(tmk_engine) engine = tmk_engine_open(path, error);
    if (engine == NULL) {
        return false;
    }
    for (int i = 0; i < PUBLISHERS; i++) {
        if (!audit_host(engine, &publishers[i], totals, error)) {
            g_prefix_error(error, "host %d: ", i);
            return false;
        }
    }
    g_autoptr(sql_answer) store =
        answer_from_engine(engine, "SELECT samples, records FROM store", error);
    return store != NULL &&
           ((cell(store, 0, 0) == totals->samples && cell(store, 0, 1) == totals->spans) ||
            tmk_fail(error, TMK_DATA_LOSS, "the totals of `store` are wrong"));
}
