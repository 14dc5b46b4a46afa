#include "collector/http/trace_intake.h"

#include "base/clock.h"
#include "query/otlp/spans.h"
#include "schema/message.h"
#include "telemark/v1/ingest.pb-c.h"

#include <semaphore.h>
#include <unistd.h>
#include <xxhash.h>

#define UNNAMED_HOST "unknown"

enum {
    CONVERSIONS_AT_ONCE = 2,
    REMEMBERED_BATCHES = 50000, /* At least, and at most twice as many. */
    MAX_HOSTS = 100000,         /* Past that, a new run begins. */
    MAX_TEXT_BYTES = 256 << 20, /* Every span repeats its resource, so a request can grow. */
    MAX_BATCHES = 4096,
    MAX_FAULT_BYTES = 1000 /* Past that, no other is named. */
};

struct tmk_trace_intake {
    sem_t turns;
    GMutex lock;
    uint64_t run_id;
    int64_t started_wall_ns;
    GHashTable *last_sequences; /* By host. */
    GHashTable *recent, *older; /* By a batch's hash, its sequence number. */
};

typedef struct {
    tmk_trace_intake *intake;
    tmk_timeline *block;
    char *host;
    GPtrArray *batches; /* Of GBytes. */
    size_t text_bytes;
    tmk_trace_tally *tally;
} conversion;

static void begin_run(tmk_trace_intake *intake)
{
    intake->run_id = (uint64_t)g_random_int() << 32 | g_random_int();
    intake->started_wall_ns = tmk_clock_wall_ns();
    g_hash_table_remove_all(intake->last_sequences);
    g_hash_table_remove_all(intake->recent);
    g_hash_table_remove_all(intake->older);
}

tmk_trace_intake *tmk_trace_intake_new(void)
{
    tmk_trace_intake *intake = g_new0(tmk_trace_intake, 1);
    sem_init(&intake->turns, 0, CONVERSIONS_AT_ONCE);
    g_mutex_init(&intake->lock);
    intake->last_sequences = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    intake->recent = g_hash_table_new(NULL, NULL);
    intake->older = g_hash_table_new(NULL, NULL);
    begin_run(intake);
    return intake;
}

void tmk_trace_intake_free(tmk_trace_intake *intake)
{
    sem_destroy(&intake->turns);
    g_mutex_clear(&intake->lock);
    g_hash_table_unref(intake->last_sequences);
    g_hash_table_unref(intake->recent);
    g_hash_table_unref(intake->older);
    g_free(intake);
}

static uint64_t name_batch(tmk_trace_intake *intake, ProtobufCBinaryData block,
                           Telemark__V1__Origin *origin)
{
    void *hash = GSIZE_TO_POINTER(XXH3_64bits_withSeed(
        block.data, block.len, XXH3_64bits(origin->host, strlen(origin->host))));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&intake->lock);
    if (g_hash_table_size(intake->last_sequences) > MAX_HOSTS) {
        begin_run(intake);
    }
    origin->run_id = intake->run_id;
    origin->started_wall = origin->started = intake->started_wall_ns;
    void *known =
        g_hash_table_lookup(intake->recent, hash) ?: g_hash_table_lookup(intake->older, hash);
    if (known != NULL) {
        return GPOINTER_TO_SIZE(known);
    }
    if (g_hash_table_size(intake->recent) >= REMEMBERED_BATCHES) {
        g_hash_table_unref(intake->older);
        intake->older = intake->recent;
        intake->recent = g_hash_table_new(NULL, NULL);
    }
    size_t sequence =
        GPOINTER_TO_SIZE(g_hash_table_lookup(intake->last_sequences, origin->host)) + 1;
    g_hash_table_insert(intake->last_sequences, g_strdup(origin->host), GSIZE_TO_POINTER(sequence));
    g_hash_table_insert(intake->recent, hash, GSIZE_TO_POINTER(sequence));
    return sequence;
}

static bool seal(conversion *self, GError **error)
{
    if (self->host == NULL || tmk_timeline_records(self->block) == 0) {
        return true;
    }
    self->text_bytes += tmk_timeline_text_bytes(self->block);
    if (self->text_bytes > MAX_TEXT_BYTES || self->batches->len == MAX_BATCHES) {
        return tmk_fail(
            error, TMK_RESOURCE_EXHAUSTED,
            "the request has more than %d MiB of attributes, with each span's resource, "
            "or changes its host more than %d times; split it",
            MAX_TEXT_BYTES >> 20, MAX_BATCHES);
    }
    g_autoptr(GBytes) encoded = tmk_timeline_encode(self->block);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(encoded);
    uint8_t no_agent[16] = {0};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof no_agent, no_agent};
    origin.host = self->host;
    origin.kind = TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_TOOL;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = name_batch(self->intake, timeline, &origin);
    batch.sealed = tmk_clock_wall_ns();
    batch.follows_agent = true;
    batch.timeline = &timeline;
    batch.n_timeline = 1;
    g_ptr_array_add(self->batches, tmk_message_pack(&batch.base));
    uint64_t spans = tmk_timeline_rows(self->block, TMK_SPANS);
    g_array_append_val(self->tally->spans, spans);
    tmk_timeline_clear(self->block);
    return true;
}

static bool seal_if_full(void *data, GError **error)
{
    conversion *self = data;
    return !tmk_timeline_is_full(self->block) || seal(self, error);
}

void tmk_trace_tally_reject(tmk_trace_tally *tally, uint64_t spans, const char *fault)
{
    tally->rejected += spans;
    if (tally->faults->len < MAX_FAULT_BYTES && strstr(tally->faults->str, fault) == NULL) {
        g_string_append_printf(tally->faults, "%s%s", tally->faults->len > 0 ? "; " : "", fault);
    }
}

static void reject(void *self, const char *fault)
{
    tmk_trace_tally_reject(((conversion *)self)->tally, 1, fault);
}

static bool convert_groups(conversion *self, const tmk_otlp_request *request, GError **error)
{
    tmk_otlp_conversion spans = {self->block, seal_if_full, reject, self};
    for (size_t i = 0; i < request->n_resource_spans; i++) {
        g_autofree char *host = tmk_otlp_host(request->resource_spans[i]) ?: g_strdup(UNNAMED_HOST);
        if (g_strcmp0(host, self->host) != 0 && !seal(self, error)) {
            return false;
        }
        g_free(self->host);
        self->host = g_steal_pointer(&host);
        if (!tmk_otlp_convert(&spans, request->resource_spans[i], error)) {
            return false;
        }
    }
    return seal(self, error);
}

static GBytes *convert(tmk_trace_intake *intake, GBytes *body, bool is_json, tmk_trace_tally *tally,
                       GError **error)
{
    g_autoptr(tmk_otlp_request) request =
        is_json ? tmk_otlp_from_json(g_bytes_get_data(body, NULL) ?: "", g_bytes_get_size(body),
                                     &(uint64_t){0}, error)
                : tmk_otlp_from_protobuf(body, error);
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    conversion self = {.intake = intake, .block = block, .batches = batches, .tally = tally};
    bool converted = request != NULL && convert_groups(&self, request, error);
    g_free(self.host);
    if (!converted) {
        return NULL;
    }
    g_autofree ProtobufCBinaryData *packed = g_new(ProtobufCBinaryData, batches->len);
    for (guint i = 0; i < batches->len; i++) {
        packed[i] = tmk_message_borrow_bytes(batches->pdata[i]);
    }
    Telemark__V1__PublishRequest publish = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    publish.batches = packed;
    publish.n_batches = batches->len;
    return tmk_message_pack(&publish.base);
}

GBytes *tmk_trace_intake_convert(tmk_trace_intake *intake, GBytes *body, bool is_json,
                                 tmk_trace_tally *tally, GError **error)
{
    (void)TEMP_FAILURE_RETRY(sem_wait(&intake->turns));
    GBytes *request = convert(intake, body, is_json, tally, error);
    sem_post(&intake->turns);
    return request;
}
