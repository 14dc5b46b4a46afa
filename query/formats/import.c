#include "query/formats/import.h"

#include "schema/id.h"

#include <string.h>
#include <xxhash.h>

enum {
    HASHED_AT_ONCE = 64 << 10
};

typedef struct {
    const tmk_import_settings *settings;
    tmk_input *input;
    const tmk_import_format *format;
    const char *stage;
    uint64_t id_base;
    tmk_delivery *delivery; /* NULL until the contents are hashed. */
} import_job;

void tmk_import_result_clear(tmk_import_result *result)
{
    g_clear_pointer(&result->sink, tmk_sink_free);
}

static bool watch(double share, void *data, GError **error)
{
    const import_job *job = data;
    const tmk_import_settings *settings = job->settings;
    return (settings->watch == NULL ||
            settings->watch(job->stage, share, settings->watch_data, error)) &&
           (job->delivery == NULL || tmk_delivery_keep_alive(job->delivery, error));
}

static bool hash_contents(tmk_input *input, XXH128_canonical_t *hash, GError **error)
{
    g_autofree uint8_t *piece = g_malloc(HASHED_AT_ONCE);
    XXH3_state_t *state = XXH3_createState();
    XXH3_128bits_reset(state);
    size_t size;
    bool read;
    while ((read = tmk_input_read(input, piece, HASHED_AT_ONCE, &size, error)) && size > 0) {
        XXH3_128bits_update(state, piece, size);
    }
    XXH128_canonicalFromHash(hash, XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return read;
}

static uint64_t id_base_of(const XXH128_canonical_t *hash, const char *host)
{
    g_autoptr(GString) origin = g_string_new_len((const char *)hash->digest, sizeof hash->digest);
    g_string_append(origin, host);
    return tmk_id_base(origin->str, origin->len);
}

static tmk_sink *read_into_sink(import_job *job, const char *stage,
                                const tmk_sink_settings *settings, GError **error)
{
    job->stage = stage;
    g_autoptr(tmk_sink) sink = tmk_sink_new(settings);
    bool read = tmk_input_rewind(job->input, error) && job->format->read(job->input, sink, error) &&
                tmk_sink_finish(sink, error);
    return read ? g_steal_pointer(&sink) : NULL;
}

/* The earliest time may be anywhere in the file, so this reads all of it and keeps nothing. */
static bool measure_shift(import_job *job, int64_t *shift_ns, GError **error)
{
    g_autoptr(tmk_sink) sink =
        read_into_sink(job, "measuring", &(tmk_sink_settings){.id_base = job->id_base}, error);
    if (sink == NULL) {
        return false;
    }
    const tmk_sink_totals *totals = tmk_sink_get_totals(sink);
    int64_t latest;
    if (totals->has_times &&
        (__builtin_sub_overflow(job->settings->start_ns, totals->earliest, shift_ns) ||
         __builtin_add_overflow(totals->latest, *shift_ns, &latest))) {
        return tmk_fail(error, TMK_OUT_OF_RANGE,
                        "its times cannot be shifted so far; choose another start, or none");
    }
    return true;
}

static tmk_sink *deliver(import_job *job, GError **error)
{
    tmk_sink_settings settings = {.take_block = tmk_delivery_add_block,
                                  .take_frames = tmk_delivery_add_frames,
                                  .data = job->delivery,
                                  .id_base = job->id_base};
    if (!tmk_delivery_begin(job->delivery, error) ||
        (job->settings->has_start && !measure_shift(job, &settings.shift_ns, error))) {
        return NULL;
    }
    g_autoptr(tmk_sink) sink = read_into_sink(job, "importing", &settings, error);
    bool delivered = sink != NULL && tmk_input_check_unchanged(job->input, error) &&
                     tmk_delivery_finish(job->delivery, tmk_sink_get_totals(sink)->gaps, error);
    return delivered ? g_steal_pointer(&sink) : NULL;
}

static bool run(import_job *job, tmk_import_result *result, GError **error)
{
    XXH128_canonical_t hash;
    result->format = job->format = tmk_import_format_recognise(job->input, error);
    if (job->format == NULL || !hash_contents(job->input, &hash, error)) {
        return false;
    }
    const tmk_import_settings *settings = job->settings;
    g_autoptr(tmk_delivery) delivery =
        tmk_delivery_new(&settings->destination, hash.digest, settings->host);
    job->id_base = id_base_of(&hash, settings->host);
    job->delivery = delivery;
    g_autoptr(GError) cause = NULL;
    result->sink = deliver(job, &cause);
    if (result->sink != NULL || tmk_delivery_give_up(delivery)) {
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool tmk_import(tmk_input *input, const tmk_import_settings *settings, tmk_import_result *result,
                GError **error)
{
    import_job job = {.settings = settings, .input = input, .stage = "checking"};
    tmk_input_watch(input, watch, &job);
    bool imported = run(&job, result, error);
    tmk_input_watch(input, NULL, NULL);
    return imported;
}
