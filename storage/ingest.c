/* Takes layouts and batches in. */
#include "schema/limits.h"
#include "storage/backlogs.h"
#include "storage/clock_steering.h"
#include "storage/imports.h"
#include "storage/open_spans.h"
#include "storage/reports.h"
#include "storage/silence.h"
#include "storage/tenancy.h"

void tmk_receipt_clear(tmk_receipt *receipt)
{
    g_clear_pointer(&receipt->missing_layouts, g_array_unref);
    g_clear_pointer(&receipt->reason, g_free);
    receipt->outcome = 0;
    receipt->for_now = false;
}

static void refuse(tmk_receipt *receipt, const char *reason)
{
    tmk_receipt_clear(receipt);
    receipt->outcome = TMK_REFUSED;
    receipt->reason = g_strdup(reason);
}

bool tmk_store_add_layout(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                          GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(tmk_layout) layout = tmk_layout_unpack(data, size, &fault);
    if (layout == NULL) {
        refuse(receipt, fault->message);
    } else if (!tmk_catalog_add(store->catalog, layout, store->state.arrival)) {
        refuse(receipt, "a different layout has the same hash; rename a stream or a tile");
    } else {
        receipt->outcome = TMK_STORED;
    }
    return tmk_store_check(store, error);
}

static void journal(tmk_store *store, tmk_journal_entry entry)
{
    entry.id = ++store->state.journal_id;
    store->state.journal_bytes += (int64_t)entry.body.left;
    tmk_range_join(&store->journalled_ts, entry.ts);
    tmk_journal_append(store->db, &entry);
}

/* GLib hashes a pointer by its low half, so both numbers go into that. */
static void *pair_key(int64_t host, int64_t space)
{
    uint32_t mixed = (uint32_t)space ^ (uint32_t)host * 0x9e3779b1U;
    return GSIZE_TO_POINTER((uint64_t)host << 32 | mixed);
}

static void write_frames(const tmk_checked_batch *checked, const tmk_ledger_place *place)
{
    tmk_store *store = checked->store;
    if (checked->excess != NULL) {
        tmk_excess_add_gaps(checked->excess, store->db, place->host, store->state.arrival);
    }
    if (checked->spaces->len == 0) {
        return;
    }
    for (size_t i = 0; i < checked->spaces->len; i++) {
        int64_t space = g_array_index(checked->spaces, int64_t, i);
        if (g_hash_table_add(store->host_spaces, pair_key(place->host, space))) {
            tmk_db_run(store->db, "INSERT OR IGNORE INTO tmk_host_spaces(host, space) VALUES(?, ?)",
                       TMK_INT(place->host), TMK_INT(space));
        }
    }
    journal(store, tmk_checked_batch_entry(checked, place, TMK_FRAME_BLOCK));
    if (!store->own) {
        store->state.samples += checked->samples;
        tmk_range_join(&store->state.sample_ts, checked->frame_ts);
    }
}

static void write_timeline(const tmk_checked_batch *checked, const tmk_ledger_place *place)
{
    tmk_store *store = checked->store;
    for (size_t i = 0; i < checked->blocks->len; i++) {
        const tmk_checked_block *block = &g_array_index(checked->blocks, tmk_checked_block, i);
        tmk_journal_entry entry = tmk_checked_batch_entry(checked, place, i);
        if ((block->has_open_spans || block->has_ended_spans) &&
            (checked->blocks->len == 1 || tmk_checked_batch_decode(checked, i, NULL))) {
            tmk_open_spans_update(store->db, place->host, checked->batch->origin->started_wall,
                                  &entry.origin, store->scratch);
        }
        if (block->records > 0) {
            journal(store, entry);
            store->state.records += (int64_t)block->records;
        }
    }
}

static void report_unknown(const tmk_checked_batch *checked, const tmk_ledger_place *place)
{
    tmk_gap gap = {.host = place->host,
                   .arrival = checked->store->state.arrival,
                   .ts = tmk_wrapping_add(checked->batch->sealed, checked->clock->shift_ns),
                   .source = "store",
                   .reason = "the agent sent records of a kind that the collector does not know; "
                             "upgrade the collector",
                   .count = (int64_t)checked->unknown_records};
    if (gap.count > 0) {
        tmk_reports_add_gap(checked->store->db, &gap);
    }
}

static void write_batch(const tmk_checked_batch *checked, tmk_ledger_place *place)
{
    tmk_store *store = checked->store;
    const Telemark__V1__Batch *batch = checked->batch;
    tmk_ledger_record(store->db, batch, place, checked->clock->shift_ns, store->now.wall_ns);
    tmk_clock_keep(store, place->host, checked->clock);
    if (store->own) {
        write_frames(checked, place);
        return;
    }
    if (tmk_is_import(batch)) {
        tmk_import_stage(checked, place);
        if (!batch->last || batch->abandon) {
            return;
        }
        tmk_import_finish(store, place);
    } else {
        write_frames(checked, place);
        write_timeline(checked, place);
        report_unknown(checked, place);
        store->state.batches++;
    }
    tmk_ledger_show_host(store->db, place, store->now.wall_ns);
    tmk_reports_add(store->db, place->host, store->state.arrival, batch);
    if (batch->last && batch->origin->run_id != store->sender) {
        tmk_silence_account_for(store, place->host, place->run);
    }
    if (batch->host_info != NULL) {
        tmk_open_spans_expect_repeat(store->db, place->run, batch);
    }
}

static void refuse_new_host(const tmk_store *store, tmk_receipt *receipt)
{
    g_autofree char *reason = g_strdup_printf("the store has its limit of %" G_GINT64_FORMAT
                                              " hosts; raise the collector's --max-hosts",
                                              store->settings.max_hosts);
    refuse(receipt, reason);
    receipt->for_now = true;
}

static void place_batch(tmk_checked_batch *checked, tmk_ledger_place *place, tmk_receipt *receipt)
{
    switch (tmk_tenancy_place(checked->store, checked->batch->origin, place)) {
    case TMK_PLACED:
        write_batch(checked, place);
        break;
    case TMK_PLACE_UNDECIDED:
        receipt->outcome = TMK_DEFERRED;
        receipt->reason = g_strdup("another agent had this host's name a moment ago, and the "
                                   "collector waits to see whether that one still runs");
        break;
    case TMK_PLACE_FULL:
        refuse_new_host(checked->store, receipt);
        break;
    }
}

static bool add_batch(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                      GError **fault)
{
    if (size > TMK_MAX_BATCH_BYTES) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "a batch of %zu bytes is over the limit of %d; split it", size,
                        TMK_MAX_BATCH_BYTES);
    }
    g_autoptr(Telemark__V1__Batch) batch =
        tmk_message_unpack(&telemark__v1__batch__descriptor, data, size, fault);
    if (batch == NULL || !tmk_batch_check_header(batch, fault)) {
        return false;
    }
    if (!store->own && g_str_equal(batch->origin->host, TMK_OWN_HOST)) {
        return tmk_fail(fault, TMK_INVALID_ARGUMENT,
                        "the name " TMK_OWN_HOST " is the collector's own; choose another --host");
    }
    tmk_ledger_place place = tmk_ledger_find(store->db, batch);
    bool of_earlier_run = store->sender != 0 && store->sender != batch->origin->run_id;
    if (place.held || (of_earlier_run && tmk_ledger_holds_renamed(store->db, batch))) {
        receipt->outcome = TMK_DUPLICATE;
        return true;
    }
    if (tmk_is_import(batch) && tmk_import_is_repeat(store->db, batch, &place)) {
        receipt->outcome = TMK_ALREADY_IMPORTED;
        return true;
    }
    if (place.host == 0 && !store->own && !tmk_tenancy_has_room(store)) {
        refuse_new_host(store, receipt);
        return true;
    }
    g_auto(tmk_clock_map) clock = tmk_clock_steer(store, place.host, batch);
    tmk_clock_map_gaps(&clock, batch);
    place.began = place.run == 0 ? tmk_clock_map_start(&clock, batch->origin) : 0;
    g_auto(tmk_checked_batch) checked = {.store = store, .batch = batch, .clock = &clock};
    checked.allowance = store->own ? NULL : tmk_allowance_of(store->allowances, place.host);
    if (!tmk_batch_check(&checked, receipt, fault) ||
        (tmk_is_import(batch) && !tmk_import_check(&checked, &place, fault))) {
        return false;
    }
    receipt->outcome = receipt->missing_layouts != NULL ? TMK_NEEDS_LAYOUTS : TMK_STORED;
    if (receipt->outcome == TMK_STORED) {
        place_batch(&checked, &place, receipt);
    }
    return true;
}

void tmk_store_use_clock(tmk_store *store, const Telemark__V1__ClockReading *reading)
{
    store->reading = reading;
}

bool tmk_store_add_batch(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                         GError **error)
{
    g_autoptr(GError) fault = NULL;
    if (!add_batch(store, data, size, receipt, &fault)) {
        refuse(receipt, fault->message);
    }
    return tmk_store_check(store, error);
}

bool tmk_store_add_own_batch(tmk_store *store, const uint8_t *data, size_t size,
                             tmk_receipt *receipt, GError **error)
{
    store->own = true;
    store->reading = NULL;
    bool added = tmk_store_add_batch(store, data, size, receipt, error);
    store->own = false;
    return added;
}

void tmk_store_begin_call(tmk_store *store, uint64_t sender)
{
    store->sender = sender;
    store->wants_repeat = false;
}

static void hear_sender(tmk_store *store, bool caught_up)
{
    g_autoptr(tmk_rows) row = tmk_db_query(
        store->db,
        "SELECT h.id, r.id,"
        " EXISTS (SELECT 1 FROM tmk_gaps WHERE host = h.id AND silent_run IS NOT NULL),"
        " (SELECT open FROM tmk_backlogs WHERE host = h.id ORDER BY first DESC LIMIT 1),"
        " info_started IS NULL OR repeated < (SELECT max(first) FROM tmk_received WHERE run = r.id)"
        " FROM tmk_runs r JOIN tmk_hosts h ON h.id = r.host WHERE run_id = ? AND holder = r.id",
        TMK_INT(store->sender));
    if (!tmk_db_next(store->db, row)) {
        return;
    }
    int64_t host = sqlite3_column_int64(row, 0);
    int64_t run = sqlite3_column_int64(row, 1);
    bool was_silent = sqlite3_column_int(row, 2);
    bool was_behind = sqlite3_column_int(row, 3);
    store->wants_repeat = caught_up && sqlite3_column_int(row, 4);
    if (was_silent) {
        tmk_silence_end(store, host, run, caught_up);
    }
    if (was_behind == caught_up) {
        (caught_up ? tmk_backlog_close : tmk_backlog_open)(store, host);
    }
}

bool tmk_store_end_call(tmk_store *store, bool caught_up, GError **error)
{
    hear_sender(store, caught_up);
    store->sender = 0;
    return tmk_store_check(store, error);
}

bool tmk_store_wants_repeat(const tmk_store *store)
{
    return store->wants_repeat;
}
