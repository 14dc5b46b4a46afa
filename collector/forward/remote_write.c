/* Prometheus' remote write. A request holds one host's samples, because a receiver may refuse all
 * of a request for one of them. */
#include "collector/forward/frame_pages.h"

#include "base/clock.h"
#include "collector/forward/write_request.h"
#include "query/prometheus/labels.h"
#include "query/prometheus/names.h"
#include "schema/limits.h"
#include "storage/backlogs.h"

#define PAGE_SPAN_NS (10 * TMK_MINUTE)

enum {
    PAGE_SAMPLES = 20000,
    HOST_INFO_BYTES = 256 << 10
};

typedef struct {
    tmk_forward_job *job;
    tmk_metric_names *names;
    const tmk_forward_host *host;
    char *host_label;
    int64_t sent_through; /* The host's last arrival number before this round. */

    /* The space. */
    char *tile_label;
    GPtrArray *metrics;
    GHashTable *latest; /* By tile, for each stream the last millisecond that has been sent. */

    GString *request, *series;
    GString *host_infos; /* A request of its own. */
    int64_t samples;     /* In the request. */
    bool has_sent;       /* Any of the host's. */
} sender;

static int64_t *latest_of(sender *self, const char *tile)
{
    int64_t *latest = g_hash_table_lookup(self->latest, tile);
    if (latest == NULL) {
        latest = g_new(int64_t, self->metrics->len);
        for (guint i = 0; i < self->metrics->len; i++) {
            latest[i] = INT64_MIN;
        }
        g_hash_table_insert(self->latest, g_strdup(tile), latest);
    }
    return latest;
}

static void note_sent(sender *self, const tmk_frame_slice *slice, size_t row)
{
    const tmk_frame_table *table = slice->table;
    for (guint i = 0; i < table->tiles->len; i++) {
        const tmk_tile_rows *tile = table->tiles->pdata[i];
        int64_t *latest = latest_of(self, tile->name);
        for (size_t column = 0; column < table->columns; column++) {
            if (tmk_tile_types(table, tile, column)[row] != TMK_ABSENT) {
                latest[column] = tmk_floor_ms(table->keys[TMK_KEY_TS][row]);
            }
        }
    }
}

/* The store itself says how far each series has been sent: as far as the samples of earlier rounds.
 * Unless this round has late ones, none of those is as new as its first. */
static void begin_space(const tmk_host_space *space, int64_t first_ts, void *data)
{
    sender *self = data;
    g_free(self->tile_label);
    self->tile_label = tmk_tile_label(space->newest);
    g_hash_table_remove_all(self->latest);
    g_ptr_array_set_size(self->metrics, 0);
    for (guint i = 0; i < space->streams->len; i++) {
        g_ptr_array_add(self->metrics, (void *)tmk_metric_of(self->names, space, i));
    }
    tmk_window earlier = {{tmk_saturating_sub(first_ts, TMK_MS), INT64_MAX},
                          {INT64_MIN, self->sent_through}};
    g_autoptr(tmk_frame_scan) scan =
        tmk_host_space_scan(self->job->catalog, self->host->id, space, earlier);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        for (size_t row = slice.first; row < slice.end; row++) {
            if (slice.table->keys[TMK_KEY_ARRIVAL][row] <= self->sent_through) {
                note_sent(self, &slice, row);
            }
        }
    }
}

static void add_labels(sender *self, const tmk_metric *metric, const char *tile)
{
    GString *series = g_string_truncate(self->series, 0);
    bool tile_is_first = strcmp(self->tile_label, "host") < 0;
    tmk_series_add_label(series, "__name__", metric->name);
    if (*tile != '\0' && tile_is_first) {
        tmk_series_add_label(series, self->tile_label, tile);
    }
    tmk_series_add_label(series, "host", self->host_label);
    if (*tile != '\0' && !tile_is_first) {
        tmk_series_add_label(series, self->tile_label, tile);
    }
}

static void add_tile(sender *self, const tmk_frame_slice *slice, const tmk_tile_rows *tile)
{
    const tmk_frame_table *table = slice->table;
    g_autofree char *label = tmk_label_value(tile->name);
    int64_t *latest = latest_of(self, tile->name);
    for (size_t column = 0; column < table->columns; column++) {
        const tmk_metric *metric = self->metrics->pdata[column];
        const uint8_t *types = tmk_tile_types(table, tile, column);
        const int64_t *cells = tmk_tile_values(table, tile, column);
        int64_t before = self->samples;
        for (size_t row = slice->first; row < slice->end; row++) {
            int64_t ms = tmk_floor_ms(table->keys[TMK_KEY_TS][row]);
            if (types[row] == TMK_ABSENT || ms <= latest[column]) {
                self->job->counts.skipped += types[row] != TMK_ABSENT;
                continue;
            }
            if (self->samples++ == before) {
                add_labels(self, metric, label);
            }
            tmk_series_add_sample(self->series, ms,
                                  tmk_metric_value(metric, types[row], cells[row]));
            latest[column] = ms;
        }
        if (self->samples > before) {
            tmk_write_request_add(self->request, self->series);
            self->has_sent = true;
        }
    }
}

static void take(const tmk_host_space *space G_GNUC_UNUSED, const tmk_frame_slice *slice,
                 void *data)
{
    for (guint i = 0; i < slice->table->tiles->len; i++) {
        add_tile(data, slice, slice->table->tiles->pdata[i]);
    }
}

static void add_host_info(sender *self)
{
    g_autoptr(GPtrArray) labels = tmk_host_info_labels(self->job->db, self->host->id);
    if (labels->len <= 2) { /* Only its name: no agent has described it. */
        return;
    }
    tmk_series_add_label(g_string_truncate(self->series, 0), "__name__", TMK_METRIC_HOST_INFO);
    for (guint i = 0; i < labels->len; i += 2) {
        tmk_series_add_label(self->series, labels->pdata[i], labels->pdata[i + 1]);
    }
    tmk_series_add_sample(self->series, tmk_floor_ms(self->job->round.wall_ns), 1);
    tmk_write_request_add(self->host_infos, self->series);
}

/* The specification has a sender drop whatever gets a 4xx. These say nothing of the samples,
 * though, and a wrong password should not lose them. */
static bool is_refusal(long status, const GError *failure)
{
    static const long about_the_setup[] = {401, 403, 404, 405, 407, 408, 415, 429};
    for (size_t i = 0; i < G_N_ELEMENTS(about_the_setup); i++) {
        if (status == about_the_setup[i]) {
            return false;
        }
    }
    /* Prometheus 2.42 answers 500 for a sample that lies before its window for late ones. */
    return status / 100 == 4 || (status == 500 && strstr(failure->message, "too old sample"));
}

typedef struct {
    GBytes *body;
    int64_t samples;
    bool may_have_landed;
} parcel;

static bool post(tmk_forward_job *job, void *data, tmk_reply *reply, GError **error)
{
    parcel *sent = data;
    tmk_post request =
        tmk_forward_post(job, g_bytes_get_data(sent->body, NULL), g_bytes_get_size(sent->body));
    request.headers =
        (const char *const[]){"Content-Type: application/x-protobuf", "Content-Encoding: snappy",
                              "X-Prometheus-Remote-Write-Version: 0.1.0", NULL};
    g_autoptr(GError) failure = NULL;
    if (!tmk_endpoint_post(job->endpoint, &request, reply, &failure) &&
        !is_refusal(reply->status, failure)) {
        sent->may_have_landed = true;
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    /* Prometheus refuses what it has already. */
    if (failure == NULL ||
        (sent->may_have_landed &&
         g_regex_match_simple("out.of.order|duplicate", failure->message, 0, 0))) {
        job->counts.sent += sent->samples;
    } else {
        job->counts.refused += sent->samples;
        g_free(job->counts.last_refusal);
        job->counts.last_refusal = g_strdup(failure->message);
    }
    return true;
}

static bool send_request(void *data)
{
    sender *self = data;
    if (self->request->len == 0) {
        return tmk_forward_breathe(self->job);
    }
    g_autoptr(GBytes) body = tmk_write_request_compress(self->request);
    parcel next = {body, self->samples, self->job->round.resumed};
    g_string_truncate(self->request, 0);
    self->samples = 0;
    return tmk_forward_insist(self->job, post, &next);
}

static bool send_host(sender *self)
{
    tmk_forward_job *job = self->job;
    self->sent_through = tmk_backlog_reach(job->db, self->host->id, job->round.arrival.first - 1);
    tmk_range arrival = {self->sent_through + 1,
                         tmk_backlog_reach(job->db, self->host->id, job->round.arrival.last)};
    tmk_frame_pages pages = {PAGE_SAMPLES, PAGE_SPAN_NS, begin_space, take, send_request, self};
    self->has_sent = false;
    if (arrival.first <= arrival.last &&
        !tmk_frame_pages_read(&pages, job, self->host->id, arrival)) {
        return false;
    }
    if (self->has_sent && !g_str_equal(self->host->name, TMK_OWN_HOST)) {
        add_host_info(self);
    }
    return send_request(self);
}

/* Their time is the round's, which a receiver may refuse although it takes the hosts' samples. */
static bool send_host_infos(sender *self)
{
    g_string_append_len(self->request, self->host_infos->str, (gssize)self->host_infos->len);
    g_string_truncate(self->host_infos, 0);
    return send_request(self);
}

static bool send_round(tmk_forward_job *job)
{
    g_autoptr(tmk_metric_names) names = tmk_metric_names_new(job->db);
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) request = g_string_new(NULL);
    g_autoptr(GString) series = g_string_new(NULL);
    g_autoptr(GString) host_infos = g_string_new(NULL);
    sender self = {.job = job,
                   .names = names,
                   .metrics = metrics,
                   .latest = latest,
                   .request = request,
                   .series = series,
                   .host_infos = host_infos};
    bool sent = true;
    for (guint i = 0; sent && i < job->hosts->len; i++) {
        self.host = &g_array_index(job->hosts, tmk_forward_host, i);
        self.host_label = tmk_label_value(self.host->name);
        sent = send_host(&self) && (host_infos->len < HOST_INFO_BYTES || send_host_infos(&self));
        g_free(self.host_label);
    }
    g_free(self.tile_label);
    return sent && send_host_infos(&self);
}

const tmk_forwarder_kind tmk_forward_remote_write = {.name = "remote-write", .send = send_round};
