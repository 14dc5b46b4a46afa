#include "collector/capture_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "schema/capture_outcome.h"
#include "schema/limits.h"

tmk_capture_entry *tmk_capture_entry_new(void)
{
    tmk_capture_entry *entry = g_atomic_rc_box_new0(tmk_capture_entry);
    entry->hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return entry;
}

static void clear_entry(void *data)
{
    tmk_capture_entry *entry = data;
    g_free(entry->capture.rule);
    g_free(entry->capture.detail);
    g_free(entry->capture.fired_by);
    g_free(entry->capture.scope);
    g_hash_table_unref(entry->hosts);
    tmk_message_free(entry->own_result);
    tmk_message_free(entry->response);
}

void tmk_capture_entry_unref(tmk_capture_entry *entry)
{
    g_atomic_rc_box_release_full(entry, clear_entry);
}

static void write_opening(tmk_store *store, void *data)
{
    const tmk_capture_entry *entry = data;
    guint count;
    const char **ordered = (const char **)g_hash_table_get_keys_as_array(entry->hosts, &count);
    /* A host that has saved its own seconds gets no order, but its outcome too is still to come. */
    g_autofree const char **hosts = g_renew(const char *, ordered, count + 2);
    hosts[count] = entry->own_result != NULL ? entry->capture.fired_by : NULL;
    hosts[count + 1] = NULL;
    tmk_store_add_capture(store, &entry->capture, hosts);
}

static void note_opening(const GError *failure, void *data)
{
    g_autoptr(tmk_capture_entry) entry = data;
    entry->listed = failure == NULL;
    if (failure != NULL) {
        tmk_log_warn("a capture is not listed, so retention will not spare it: %s",
                     failure->message);
    }
}

void tmk_capture_log_open(tmk_writer *writer, tmk_capture_entry *entry)
{
    tmk_writer_run(writer,
                   (tmk_errand){write_opening, note_opening, g_atomic_rc_box_acquire(entry)});
}

static void write_outcome(tmk_store *store, const tmk_capture *capture,
                          const Telemark__V1__HostAnswer *answer)
{
    tmk_capture_outcome outcome = {
        .host = answer->host, .held_ns = -1, .rows = -1, .frames = -1, .delay_ns = -1};
    outcome.outcome = tmk_capture_outcome_of(answer, capture->duration_ns, &outcome.reason);
    const Telemark__V1__CaptureResult *result = answer->code == TMK_OK ? answer->capture : NULL;
    if (result != NULL) {
        outcome.held_ns = MIN(result->sched_held_ns, capture->duration_ns);
        outcome.rows = (int64_t)result->sched_rows;
        outcome.frames = (int64_t)result->frames;
        if (result->began_wall != 0) {
            outcome.delay_ns = MAX(tmk_saturating_sub(result->began_wall, capture->fired_ts), 0);
        }
    }
    tmk_store_set_outcome(store, capture->id, &outcome);
}

static void write_outcomes(tmk_store *store, void *data)
{
    const tmk_capture_entry *entry = data;
    for (size_t i = 0; i < entry->response->n_answers; i++) {
        write_outcome(store, &entry->capture, entry->response->answers[i]);
    }
    if (entry->own_result != NULL) {
        Telemark__V1__HostAnswer own = TELEMARK__V1__HOST_ANSWER__INIT;
        own.host = entry->capture.fired_by;
        own.capture = entry->own_result;
        write_outcome(store, &entry->capture, &own);
    }
    tmk_store_fail_pending(store, entry->capture.id, "its agent is not connected");
}

static void reply(const GError *failure G_GNUC_UNUSED, void *data)
{
    g_autoptr(tmk_capture_entry) entry = data;
    if (entry->call != NULL) {
        entry->response->id = entry->listed ? entry->capture.id : 0;
        tmk_rpc_call_reply(entry->call, &entry->response->base);
    }
}

void tmk_capture_log_close(tmk_writer *writer, tmk_capture_entry *entry)
{
    tmk_writer_run(writer, (tmk_errand){write_outcomes, reply, entry});
}

static void write_recovery(tmk_store *store, void *data G_GNUC_UNUSED)
{
    tmk_store_fail_pending(store, 0, "the collector stopped before the answer came");
}

static void free_data(const GError *failure G_GNUC_UNUSED, void *data)
{
    g_free(data);
}

void tmk_capture_log_recover(tmk_writer *writer)
{
    tmk_writer_run(writer, (tmk_errand){write_recovery, free_data, NULL});
}

typedef struct {
    char host[TMK_MAX_NAME_BYTES + 1], rule[TMK_MAX_TRIGGER_TEXT_BYTES + 1];
    int64_t captured, suppressed;
} counts;

static void write_counts(tmk_store *store, void *data)
{
    const counts *added = data;
    tmk_store_count_firings(store, added->host, added->rule, added->captured, added->suppressed);
}

void tmk_capture_log_count(tmk_writer *writer, const Telemark__V1__TriggerRequest *request,
                           int64_t captured, int64_t suppressed)
{
    counts *added = g_new(counts, 1);
    *added = (counts){.captured = captured, .suppressed = suppressed};
    g_strlcpy(added->host, request->host, sizeof added->host);
    g_strlcpy(added->rule, request->rule, sizeof added->rule);
    tmk_writer_run(writer, (tmk_errand){write_counts, free_data, added});
}

typedef struct {
    tmk_rpc_call *call;
    int64_t id;
    bool found;
} deletion;

static void write_deletion(tmk_store *store, void *data)
{
    deletion *asked = data;
    asked->found = tmk_store_release_capture(store, asked->id);
}

static void reply_to_deletion(const GError *failure, void *data)
{
    g_autofree deletion *asked = data;
    Telemark__V1__DeleteCaptureResponse response = TELEMARK__V1__DELETE_CAPTURE_RESPONSE__INIT;
    if (failure != NULL) {
        tmk_rpc_call_finish(asked->call, failure);
    } else if (!asked->found) {
        tmk_rpc_call_fail(
            asked->call, TMK_NOT_FOUND,
            "there is no capture %" G_GINT64_FORMAT "; `telemark captures` lists them", asked->id);
    } else {
        tmk_rpc_call_reply(asked->call, &response.base);
    }
}

void tmk_capture_log_delete(tmk_writer *writer, tmk_rpc_call *call, int64_t id)
{
    deletion *asked = g_new(deletion, 1);
    *asked = (deletion){.call = call, .id = id};
    tmk_writer_run(writer, (tmk_errand){write_deletion, reply_to_deletion, asked});
}
