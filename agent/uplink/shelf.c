#include "agent/uplink/shelf.h"

#include "base/clock.h"
#include "base/log.h"
#include "schema/clock_reading.h"

#define SPOOL_SOURCE "spool"
#define RETRY_NS (10 * TMK_SECOND)
#define SWEEP_NS TMK_MINUTE

struct tmk_shelf {
    char *path;
    tmk_batcher *batcher;
    tmk_spool *spool;    /* NULL while it cannot be opened. */
    GHashTable *batches; /* A set of tmk_shelved, which it owns. */
    GHashTable *layouts; /* Of tmk_shelved_layout, by hash. */
    int64_t next_id;
    size_t bytes, unwritten_bytes;
    int64_t started_ns, retry_ns, sweep_ns;
    bool has_read_progress; /* Of the run before this one. */
    bool has_synced;        /* A loss of power can no longer hide this run from the next. */

    /* What the spool has yet to be told. */
    GPtrArray *unwritten; /* Of tmk_shelved. */
    GArray *removed_ids, *removed_hashes;
    tmk_spool_progress progress;
};

static void free_shelved(void *data)
{
    tmk_shelved *shelved = data;
    g_bytes_unref(shelved->row.layouts);
    g_bytes_unref(shelved->batch);
    g_bytes_unref(shelved->summary);
    g_free(shelved);
}

static void free_layout(void *data)
{
    tmk_shelved_layout *layout = data;
    g_bytes_unref(layout->unwritten);
    g_free(layout);
}

tmk_shelved_layout *tmk_shelf_find_layout(tmk_shelf *shelf, uint64_t hash)
{
    return g_hash_table_lookup(shelf->layouts, &hash);
}

static tmk_shelved_layout *find_or_add_layout(tmk_shelf *shelf, uint64_t hash)
{
    tmk_shelved_layout *layout = tmk_shelf_find_layout(shelf, hash);
    if (layout == NULL) {
        layout = g_new(tmk_shelved_layout, 1);
        *layout = (tmk_shelved_layout){.hash = hash};
        g_hash_table_insert(shelf->layouts, &layout->hash, layout);
    }
    return layout;
}

tmk_shelved_layout *tmk_shelf_next_layout(tmk_shelf *shelf, const tmk_shelved *shelved,
                                          size_t *index)
{
    size_t size;
    const uint64_t *hashes = g_bytes_get_data(shelved->row.layouts, &size);
    if (*index >= size / sizeof *hashes) {
        return NULL;
    }
    uint64_t stored = hashes[(*index)++];
    return find_or_add_layout(shelf, GUINT64_FROM_LE(stored));
}

static void set_layout_size(uint64_t hash, size_t size, void *data)
{
    tmk_shelf *shelf = data;
    tmk_shelved_layout *layout = find_or_add_layout(shelf, hash);
    shelf->bytes = shelf->bytes - layout->size + size;
    layout->size = size;
}

static tmk_shelved *add_batch(tmk_shelf *shelf, const tmk_spool_row *row)
{
    tmk_shelved *shelved = g_new(tmk_shelved, 1);
    *shelved = (tmk_shelved){.row = *row};
    g_bytes_ref(row->layouts);
    g_hash_table_add(shelf->batches, shelved);
    shelf->bytes += row->size;
    shelf->next_id = MAX(shelf->next_id, row->id + 1);
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(shelf, shelved, &i)) != NULL;) {
        layout->users++;
        layout->used_lately = true;
    }
    return shelved;
}

typedef struct {
    tmk_shelf *shelf;
    GQueue *found;
} loading;

static void load_batch(const tmk_spool_row *row, void *data)
{
    loading *into = data;
    tmk_shelved *shelved = add_batch(into->shelf, row);
    shelved->written = true;
    g_queue_push_tail(into->found, shelved);
}

static void report_unknown_loss(tmk_shelf *shelf, const char *reason, int64_t since_ns,
                                int64_t now_ns)
{
    tmk_log_warn("%s; the gap is recorded", reason);
    tmk_batcher_add_gap(shelf->batcher, &(tmk_gap){.source = TMK_AGENT_SOURCE,
                                                   .reason = reason,
                                                   .start_ns = MIN(since_ns, now_ns),
                                                   .duration_ns = MAX(now_ns - since_ns, 0),
                                                   .count = TMK_UNKNOWN_COUNT});
}

static uint64_t this_boot(const tmk_shelf *shelf)
{
    return tmk_boot_of(tmk_batcher_origin(shelf->batcher));
}

/* The wall clock may have been stepped since. Across a reboot only the collector can tell how long
 * the gap was. */
static void report_crash(tmk_shelf *shelf, const tmk_spool_progress *earlier)
{
    static const char reason[] = "the agent did not stop cleanly";
    int64_t wall_offset_ns =
        earlier->boot != 0 ? earlier->wall_offset_ns : tmk_batcher_wall_offset(shelf->batcher);
    int64_t since_ns = earlier->sealed_wall_ns - wall_offset_ns;
    if (earlier->boot == 0 || earlier->boot == this_boot(shelf)) {
        report_unknown_loss(shelf, reason, since_ns, shelf->started_ns);
        return;
    }
    tmk_log_warn("%s; the gap is recorded", reason);
    tmk_batcher_add_gap(shelf->batcher, &(tmk_gap){.source = TMK_AGENT_SOURCE,
                                                   .reason = reason,
                                                   .start_ns = since_ns,
                                                   .count = TMK_UNKNOWN_COUNT,
                                                   .boot = earlier->boot,
                                                   .wall_offset_ns = wall_offset_ns,
                                                   .until_start = true});
}

/* Until its first batch, this run keeps the earlier one's progress, and so the start of its gap. */
static void read_progress(tmk_shelf *shelf)
{
    tmk_spool_progress earlier = tmk_spool_read_progress(shelf->spool);
    if (earlier.running) {
        report_crash(shelf, &earlier);
    } else {
        earlier.running = true;
        earlier.boot = this_boot(shelf);
        earlier.wall_offset_ns = tmk_batcher_wall_offset(shelf->batcher);
        earlier.sealed_wall_ns = shelf->started_ns + earlier.wall_offset_ns;
    }
    if (shelf->progress.sealed_wall_ns == 0) {
        shelf->progress = earlier;
    }
    shelf->has_read_progress = true;
}

static bool sync_once(tmk_shelf *shelf, GError **error)
{
    shelf->has_synced = shelf->has_synced || tmk_spool_sync(shelf->spool, error);
    return shelf->has_synced;
}

static bool open_spool(tmk_shelf *shelf, int64_t now_ns, GError **error)
{
    bool repaired = false;
    shelf->spool = tmk_spool_open(shelf->path, &repaired, error);
    if (repaired) {
        report_unknown_loss(shelf, "the spool was damaged, and may have lost batches", now_ns,
                            now_ns);
    }
    if (shelf->spool != NULL && !shelf->has_read_progress) {
        read_progress(shelf);
    }
    shelf->has_synced = false;
    return shelf->spool != NULL;
}

static void report_health(tmk_shelf *shelf, const GError *error)
{
    tmk_batcher_set_status(shelf->batcher, SPOOL_SOURCE, error != NULL ? "failing" : "ok",
                           error != NULL ? error->message : "");
}

static void load(tmk_shelf *shelf, GQueue *found)
{
    tmk_spool_list_layouts(shelf->spool, set_layout_size, shelf);
    tmk_spool_list(shelf->spool, load_batch, &(loading){shelf, found});
    tmk_batcher_note_earlier_run(
        shelf->batcher, (tmk_parcel_name){shelf->progress.run_id, shelf->progress.parcels});
}

static bool mark_running(tmk_shelf *shelf, GError **error)
{
    tmk_spool_put_progress(shelf->spool, shelf->progress);
    return tmk_spool_commit(shelf->spool, error) && sync_once(shelf, error);
}

tmk_shelf *tmk_shelf_open(const char *path, tmk_batcher *batcher, int64_t now_ns, GQueue *found,
                          GError **error)
{
    tmk_shelf *shelf = g_new(tmk_shelf, 1);
    *shelf = (tmk_shelf){
        .path = g_strdup(path),
        .batcher = batcher,
        .batches = g_hash_table_new_full(NULL, NULL, free_shelved, NULL),
        .layouts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_layout),
        /* From the clock, to stay clear of the ids in a spool that opens only later. */
        .next_id = (now_ns + tmk_batcher_wall_offset(batcher)) / TMK_US,
        .started_ns = now_ns,
        .sweep_ns = now_ns + SWEEP_NS,
        .unwritten = g_ptr_array_new(),
        .removed_ids = g_array_new(false, false, sizeof(int64_t)),
        .removed_hashes = g_array_new(false, false, sizeof(uint64_t)),
    };
    g_autoptr(GError) problem = NULL;
    if (open_spool(shelf, now_ns, &problem)) {
        load(shelf, found);
        mark_running(shelf, &problem);
    } else if (tmk_error_code(problem) == TMK_FAILED_PRECONDITION) {
        g_propagate_error(error, g_steal_pointer(&problem));
        tmk_shelf_close(shelf);
        return NULL;
    }
    report_health(shelf, problem);
    return shelf;
}

void tmk_shelf_close(tmk_shelf *shelf)
{
    g_clear_pointer(&shelf->spool, tmk_spool_close);
    g_array_unref(shelf->removed_hashes);
    g_array_unref(shelf->removed_ids);
    g_ptr_array_unref(shelf->unwritten);
    g_hash_table_unref(shelf->layouts);
    g_hash_table_unref(shelf->batches);
    g_free(shelf->path);
    g_free(shelf);
}

static void put_layout(tmk_shelf *shelf, const tmk_layout *layout)
{
    tmk_shelved_layout *shelved = find_or_add_layout(shelf, layout->hash);
    if (shelved->size == 0) {
        shelved->unwritten = tmk_layout_pack(layout);
        set_layout_size(layout->hash, g_bytes_get_size(shelved->unwritten), shelf);
    }
}

tmk_shelved *tmk_shelf_put(tmk_shelf *shelf, const tmk_batch *batch)
{
    uint64_t *hashes = g_new(uint64_t, batch->layouts->len);
    for (guint i = 0; i < batch->layouts->len; i++) {
        const tmk_layout *layout = batch->layouts->pdata[i];
        put_layout(shelf, layout);
        hashes[i] = GUINT64_TO_LE(layout->hash);
    }
    g_autoptr(GBytes) layouts = g_bytes_new_take(hashes, batch->layouts->len * sizeof *hashes);
    tmk_spool_row row = {
        .id = shelf->next_id,
        .run_id = batch->run_id,
        .sequence = batch->sequence,
        .report = batch->report,
        .size = g_bytes_get_size(batch->packed) + g_bytes_get_size(batch->summary),
        .layouts = layouts,
    };
    tmk_shelved *shelved = add_batch(shelf, &row);
    shelved->batch = g_bytes_ref(batch->packed);
    shelved->summary = g_bytes_ref(batch->summary);
    g_ptr_array_add(shelf->unwritten, shelved);
    shelf->unwritten_bytes += row.size;
    /* A report overtakes what has been read and is not sealed yet. */
    if (!batch->report) {
        shelf->progress.sealed_wall_ns = batch->sealed_wall_ns;
        shelf->progress.wall_offset_ns = batch->wall_offset_ns;
        shelf->progress.boot = this_boot(shelf);
    }
    shelf->progress.running = !batch->last;
    shelf->progress.run_id = batch->run_id;
    shelf->progress.parcels = batch->parcels;
    if (batch->last) {
        shelf->retry_ns = 0;
    }
    return shelved;
}

void tmk_shelf_remove(tmk_shelf *shelf, tmk_shelved *shelved)
{
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(shelf, shelved, &i)) != NULL;) {
        layout->users--;
    }
    if (shelved->written) {
        g_array_append_val(shelf->removed_ids, shelved->row.id);
    } else {
        g_ptr_array_remove(shelf->unwritten, shelved);
        shelf->unwritten_bytes -= shelved->row.size;
    }
    shelf->bytes -= shelved->row.size;
    g_hash_table_remove(shelf->batches, shelved);
}

/* Those in use lately are spared, or each batch would write its layouts afresh. */
static void sweep(tmk_shelf *shelf, bool spare_recent)
{
    GHashTableIter iterator;
    void *value;
    g_hash_table_iter_init(&iterator, shelf->layouts);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        tmk_shelved_layout *layout = value;
        if (layout->users > 0 || (spare_recent && layout->used_lately)) {
            layout->used_lately = false;
            continue;
        }
        if (layout->unwritten == NULL) {
            g_array_append_val(shelf->removed_hashes, layout->hash);
        }
        shelf->bytes -= layout->size;
        g_hash_table_iter_remove(&iterator);
    }
}

void tmk_shelf_sweep(tmk_shelf *shelf)
{
    sweep(shelf, false);
}

static void stage_batch(tmk_shelf *shelf, const tmk_shelved *shelved)
{
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(shelf, shelved, &i)) != NULL;) {
        if (layout->unwritten != NULL) {
            tmk_spool_put_layout(shelf->spool, layout->hash, layout->unwritten);
        }
    }
    tmk_spool_put(shelf->spool, &shelved->row, shelved->batch, shelved->summary);
}

static void mark_written(tmk_shelf *shelf, tmk_shelved *shelved)
{
    tmk_shelved_layout *layout;
    for (size_t i = 0; (layout = tmk_shelf_next_layout(shelf, shelved, &i)) != NULL;) {
        g_clear_pointer(&layout->unwritten, g_bytes_unref);
    }
    shelved->written = true;
    shelf->unwritten_bytes -= shelved->row.size;
    if (shelved->resting) {
        tmk_shelf_rest(shelved);
    }
}

/* Writes the removals, and the first `count` unwritten batches. */
static bool write_changes(tmk_shelf *shelf, guint count, GError **error)
{
    for (guint i = 0; i < shelf->removed_ids->len; i++) {
        tmk_spool_remove(shelf->spool, g_array_index(shelf->removed_ids, int64_t, i));
    }
    for (guint i = 0; i < shelf->removed_hashes->len; i++) {
        tmk_spool_remove_layout(shelf->spool, g_array_index(shelf->removed_hashes, uint64_t, i));
    }
    for (guint i = 0; i < count; i++) {
        stage_batch(shelf, shelf->unwritten->pdata[i]);
    }
    if (count > 0) {
        tmk_spool_put_progress(shelf->spool, shelf->progress);
    }
    if (!tmk_spool_commit(shelf->spool, error)) {
        return false;
    }
    for (guint i = 0; i < count; i++) {
        mark_written(shelf, shelf->unwritten->pdata[i]);
    }
    g_ptr_array_remove_range(shelf->unwritten, 0, count);
    g_array_set_size(shelf->removed_ids, 0);
    g_array_set_size(shelf->removed_hashes, 0);
    return true;
}

/* To remove a batch, SQLite writes as much again. So with little room left, they go a few at a
 * time, and each few make room for the next. */
static void remove_what_fits(tmk_shelf *shelf)
{
    GArray *ids = shelf->removed_ids;
    for (guint count = ids->len; count > 0; count = MIN(count, ids->len)) {
        for (guint i = 0; i < count; i++) {
            tmk_spool_remove(shelf->spool, g_array_index(ids, int64_t, i));
        }
        if (tmk_spool_commit(shelf->spool, NULL)) {
            g_array_remove_range(ids, 0, count);
        } else {
            count /= 2;
        }
    }
}

void tmk_shelf_commit(tmk_shelf *shelf, int64_t now_ns)
{
    if (now_ns >= shelf->sweep_ns) {
        shelf->sweep_ns = now_ns + SWEEP_NS;
        sweep(shelf, true);
    }
    guint count = shelf->unwritten->len;
    if (now_ns < shelf->retry_ns ||
        count + shelf->removed_ids->len + shelf->removed_hashes->len == 0) {
        return;
    }
    g_autoptr(GError) error = NULL;
    if ((shelf->spool == NULL && !open_spool(shelf, now_ns, &error)) ||
        !write_changes(shelf, count, &error) || (count > 0 && !sync_once(shelf, &error))) {
        shelf->retry_ns = now_ns + RETRY_NS;
        if (tmk_error_code(error) == TMK_DATA_LOSS && shelf->spool != NULL) {
            tmk_spool_close(shelf->spool);
            open_spool(shelf, now_ns, NULL);
        } else if (shelf->spool != NULL) {
            remove_what_fits(shelf);
            write_changes(shelf, 0, NULL);
        }
    }
    if (error != NULL || count > 0) {
        report_health(shelf, error);
    }
}

void tmk_shelf_rest(tmk_shelved *shelved)
{
    shelved->resting = true;
    if (shelved->written) {
        g_clear_pointer(&shelved->batch, g_bytes_unref);
        g_clear_pointer(&shelved->summary, g_bytes_unref);
    }
}

size_t tmk_shelf_bytes(const tmk_shelf *shelf)
{
    return shelf->bytes;
}

size_t tmk_shelf_unwritten_bytes(const tmk_shelf *shelf)
{
    return shelf->unwritten_bytes;
}

GBytes *tmk_shelf_read_batch(tmk_shelf *shelf, const tmk_shelved *shelved)
{
    if (shelved->batch != NULL) {
        return g_bytes_ref(shelved->batch);
    }
    return shelf->spool != NULL ? tmk_spool_read_batch(shelf->spool, shelved->row.id) : NULL;
}

GBytes *tmk_shelf_read_summary(tmk_shelf *shelf, const tmk_shelved *shelved)
{
    if (shelved->summary != NULL) {
        return g_bytes_ref(shelved->summary);
    }
    return shelf->spool != NULL ? tmk_spool_read_summary(shelf->spool, shelved->row.id) : NULL;
}

GBytes *tmk_shelf_read_layout(tmk_shelf *shelf, const tmk_shelved_layout *layout)
{
    if (layout->unwritten != NULL) {
        return g_bytes_ref(layout->unwritten);
    }
    GBytes *bytes = shelf->spool != NULL ? tmk_spool_read_layout(shelf->spool, layout->hash) : NULL;
    if (bytes == NULL) {
        set_layout_size(layout->hash, 0, shelf);
    }
    return bytes;
}
