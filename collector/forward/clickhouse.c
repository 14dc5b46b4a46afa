/* Forwards everything to ClickHouse. An insert may be repeated freely, so nothing is dropped. */
#include "collector/forward/frame_pages.h"

#include "query/clickhouse/client.h"
#include "query/clickhouse/rows.h"
#include "storage/open_spans.h"
#include "storage/timeline_index.h"

enum {
    INSERT_BYTES = 32 << 20, /* Before compression. ClickHouse wants few inserts, and large. */
    PAGE_SAMPLES = 400000,
    PAGE_RECORDS = 200000,
    CONTENT_TOO_LARGE = 413 /* A proxy in front may answer so. */
};

typedef struct {
    tmk_forward_job *job;
    const tmk_forward_host *host;
    tmk_clickhouse_rows rows;
    tmk_timeline_set *set;
} sender;

typedef struct {
    const tmk_clickhouse_table *table;
    GBytes *body;
    bool too_large;
} parcel;

static bool post(tmk_forward_job *job, void *data, tmk_reply *reply, GError **error)
{
    parcel *sent = data;
    g_autoptr(GError) failure = NULL;
    bool inserted = tmk_clickhouse_insert(
        job->endpoint, tmk_options_text(job->options, "clickhouse-database"), sent->table,
        tmk_forward_post(job, g_bytes_get_data(sent->body, NULL), g_bytes_get_size(sent->body)),
        reply, &failure);
    sent->too_large = reply->status == CONTENT_TOO_LARGE && tmk_forward_halve(job);
    if (!inserted && !sent->too_large) {
        g_propagate_error(error, g_steal_pointer(&failure));
    }
    return inserted || sent->too_large;
}

static bool send_inserts(sender *self, size_t least_bytes)
{
    for (size_t i = 0; i < TMK_CLICKHOUSE_TABLES; i++) {
        tmk_insert *insert = self->rows.inserts[i];
        if (insert == NULL || tmk_insert_plain_bytes(insert) < least_bytes) {
            continue;
        }
        g_autoptr(GBytes) body = tmk_insert_finish(insert);
        if (i != TMK_CLICKHOUSE_HOSTS && i != TMK_CLICKHOUSE_STREAMS) { /* These are repeated. */
            self->job->counts.sent += (int64_t)tmk_insert_rows(insert);
        }
        g_clear_pointer(&self->rows.inserts[i], tmk_insert_free);
        parcel next = {.table = &tmk_clickhouse_tables[i], .body = body};
        if (!tmk_forward_insist(self->job, post, &next) || next.too_large) {
            return false;
        }
    }
    return tmk_forward_breathe(self->job);
}

static bool turn_page(void *data)
{
    sender *self = data;
    return send_inserts(self, INSERT_BYTES >> self->job->halvings);
}

static void take_frames(const tmk_host_space *space, const tmk_frame_slice *slice, void *data)
{
    sender *self = data;
    tmk_clickhouse_add_samples(&self->rows, self->host->name, space, slice);
}

static void list_piece(const tmk_piece *piece, const tmk_timeline_summary *summary G_GNUC_UNUSED,
                       void *pieces)
{
    g_array_append_vals(pieces, piece, 1);
}

static bool send_timeline(sender *self)
{
    tmk_db *db = self->job->db;
    for (tmk_range left = self->job->round.arrival; left.first <= left.last;) {
        tmk_window page = {
            TMK_RANGE_ALL,
            {left.first, tmk_timeline_index_reach(db, self->host->id, left,
                                                  PAGE_RECORDS >> self->job->halvings)}};
        g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(tmk_piece));
        tmk_timeline_index_visit(db, self->host->id, &page, list_piece, pieces);
        for (guint i = 0; i < pieces->len; i++) {
            if (tmk_timeline_set_read_or_warn(self->set, db, &g_array_index(pieces, tmk_piece, i),
                                              TMK_ALL_TABLES)) {
                tmk_clickhouse_add_timeline(&self->rows, self->host->name, self->set, page.arrival,
                                            false);
            }
        }
        left.first = page.arrival.last + 1;
        if (!turn_page(self)) {
            return false;
        }
    }
    return true;
}

/* One whose agent has gone gets an end, though nothing has arrived for it. */
static void add_open_spans(sender *self)
{
    tmk_window window = {TMK_RANGE_ALL, self->job->round.arrival};
    tmk_open_spans_read(self->job->db, self->host->id, &window, self->set);
    tmk_clickhouse_add_timeline(&self->rows, self->host->name, self->set, window.arrival, true);
    if (self->job->is_thorough) {
        window.arrival = (tmk_range){0, window.arrival.first - 1};
        tmk_open_spans_read(self->job->db, self->host->id, &window, self->set);
        self->job->counts.sent -= (int64_t)self->set->parts->len;
        tmk_clickhouse_add_timeline(&self->rows, self->host->name, self->set, window.arrival, true);
    }
}

static bool send_round(tmk_forward_job *job)
{
    g_autoptr(tmk_timeline_set) set = tmk_timeline_set_new();
    sender self = {.job = job, .rows.db = job->db, .set = set};
    tmk_frame_pages pages = {
        PAGE_SAMPLES >> job->halvings, INT64_MAX, NULL, take_frames, turn_page, &self};
    tmk_clickhouse_add_reports(&self.rows, job->round.arrival, job->round.wall_ns);
    bool sent = true;
    for (guint i = 0; sent && i < job->hosts->len; i++) {
        self.host = &g_array_index(job->hosts, tmk_forward_host, i);
        add_open_spans(&self);
        sent = tmk_frame_pages_read(&pages, job, self.host->id, job->round.arrival) &&
               send_timeline(&self);
    }
    sent = sent && send_inserts(&self, 0);
    tmk_clickhouse_rows_clear(&self.rows);
    return sent;
}

const tmk_forwarder_kind tmk_forward_clickhouse = {.name = "clickhouse",
                                                   .takes_timeline = true,
                                                   .place_option = "clickhouse-database",
                                                   .send = send_round};
