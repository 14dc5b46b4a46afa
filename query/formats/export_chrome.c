/* Chrome's JSON trace format, an event a line, with the extra keys of docs/export.md. */
#include "query/formats/export_format.h"

#include "base/json.h"
#include "schema/bytes.h"

#include <inttypes.h>

typedef struct {
    const tmk_export_output *output;
    tmk_json_writer json; /* Of the event that is being written. */
    bool has_events;
    char *counter_name; /* Of the latest counter track, which is the one that gets samples. */
} chrome_writer;

static void put_text(chrome_writer *writer, const char *key, const char *text)
{
    tmk_json_key(&writer->json, key);
    tmk_json_string(&writer->json, text);
}

static void put_int(chrome_writer *writer, const char *key, int64_t number)
{
    tmk_json_key(&writer->json, key);
    tmk_json_int(&writer->json, number);
}

/* As a string, because JavaScript's numbers would round it. */
static void put_id(chrome_writer *writer, const char *key, int64_t id)
{
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRId64, id);
    put_text(writer, key, digits);
}

/* Never through a double, which cannot hold a date to the nanosecond. */
static void put_microseconds(chrome_writer *writer, const char *key, int64_t ns)
{
    uint64_t size = ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns;
    char digits[32];
    int length = g_snprintf(digits, sizeof digits, "%s%" PRIu64 ".%03u", ns < 0 ? "-" : "",
                            size / 1000, (unsigned)(size % 1000));
    if (size % 1000 == 0) {
        digits[length - 4] = '\0';
    }
    tmk_json_key(&writer->json, key);
    tmk_json_raw(&writer->json, digits);
}

static void open_event(chrome_writer *writer, const char *phase, const char *name,
                       const tmk_track *track)
{
    g_string_append(writer->output->out, writer->has_events ? ",\n" : "\n");
    writer->has_events = true;
    writer->json = (tmk_json_writer){.out = writer->output->out};
    tmk_json_begin_object(&writer->json);
    put_text(writer, "ph", phase);
    put_text(writer, "name", name);
    put_int(writer, "pid", track->shown_pid);
    put_int(writer, "tid", track->shown_tid);
}

static void put_true_numbers(chrome_writer *writer, const tmk_track *track, int64_t pid,
                             int64_t tid)
{
    if (pid != track->shown_pid) {
        put_int(writer, "tmk_pid", pid);
    }
    if (tid != track->shown_tid) {
        put_int(writer, "tmk_tid", tid);
    }
}

static void *start(const tmk_export_output *output)
{
    chrome_writer *writer = g_new0(chrome_writer, 1);
    writer->output = output;
    g_string_append(output->out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"tmk_version\":1},"
                                 "\"traceEvents\":[");
    if (output->earliest < 0) {
        g_ptr_array_add(output->notes, g_strdup("some times are negative, and Perfetto's viewer "
                                                "leaves those out; a .pftrace shifts them"));
    }
    return writer;
}

static void finish(void *data)
{
    chrome_writer *writer = data;
    g_string_append(writer->output->out, "\n]}\n");
    g_free(writer->counter_name);
    g_free(writer);
}

static void write_track(void *data, const tmk_track *track, const char *label, const char *name)
{
    chrome_writer *writer = data;
    if (track->kind == TMK_TRACK_COUNTER) {
        g_free(writer->counter_name);
        writer->counter_name = *name ? g_strdup_printf("%s (%s)", label, name) : g_strdup(label);
        return;
    }
    if (track->kind == TMK_TRACK_FOLDER || track->shown_tid < 0 || *label == '\0') {
        return;
    }
    bool is_process = track->kind == TMK_TRACK_HOST || track->kind == TMK_TRACK_PROCESS;
    open_event(writer, "M", is_process ? "process_name" : "thread_name", track);
    put_true_numbers(writer, track, track->pid, track->tid);
    if (strcmp(label, name) != 0) {
        put_text(writer, "tmk_name", name);
    }
    tmk_json_key(&writer->json, "args");
    tmk_json_begin_object(&writer->json);
    put_text(writer, "name", label);
    tmk_json_end_object(&writer->json);
    tmk_json_end_object(&writer->json);
}

static void write_flow_end(chrome_writer *writer, const tmk_track *track,
                           const tmk_span_flows *flows, uint32_t index, bool arrives)
{
    const tmk_export_flow *flow = &flows->all[index];
    open_event(writer, arrives ? "f" : "s", "flow", track);
    put_text(writer, "cat", "flow");
    /* A viewer wants the arrow to go forward in time, and to end inside the head. */
    int64_t arrival = MAX(flow->head_ts, MIN(flow->tail_ts, flow->head_end));
    put_microseconds(writer, "ts", arrives ? arrival : flow->tail_ts);
    put_int(writer, "id", (int64_t)index + 1);
    if (arrives) {
        put_text(writer, "bp", "e");
    }
    put_id(writer, "tmk_tail", flow->tail);
    put_id(writer, "tmk_head", flow->head);
    tmk_json_end_object(&writer->json);
}

static void open_slice(chrome_writer *writer, const char *phase, const tmk_track *track,
                       const tmk_slice *slice, int64_t ts)
{
    open_event(writer, phase, slice->name, track);
    put_text(writer, "cat", slice->category);
    put_microseconds(writer, "ts", ts);
    put_true_numbers(writer, track, slice->pid, slice->tid);
    if (slice->kind == TMK_SLICE_ASYNC) {
        char id[24];
        g_snprintf(id, sizeof id, "0x%" PRIx64, (uint64_t)slice->id);
        put_text(writer, "id", id);
    }
}

static const char *phase_of(const tmk_slice *slice)
{
    switch (slice->kind) {
    case TMK_SLICE_INSTANT:
        return "i";
    case TMK_SLICE_ASYNC:
        return "b";
    default:
        return slice->open ? "B" : "X";
    }
}

static void put_details(chrome_writer *writer, const tmk_slice *slice)
{
    if (*phase_of(slice) == 'X') {
        put_microseconds(writer, "dur", slice->dur);
    }
    if (slice->id != 0) {
        put_id(writer, "tmk_id", slice->id);
    }
    if (slice->parent_id != 0) {
        put_id(writer, "tmk_parent", slice->parent_id);
    }
    if (slice->kind == TMK_SLICE_PROCESS || slice->kind == TMK_SLICE_SCHED) {
        put_text(writer, "tmk_kind", slice->kind == TMK_SLICE_SCHED ? "sched" : "process");
    } else if (slice->kind == TMK_SLICE_INSTANT) {
        put_text(writer, "tmk_class", slice->category);
    }
    if (slice->args != NULL) {
        tmk_json_key(&writer->json, "args");
        tmk_json_raw(&writer->json, slice->args);
    }
}

static void write_slice(void *data, const tmk_track *lane, const tmk_slice *slice,
                        const tmk_span_flows *flows)
{
    chrome_writer *writer = data;
    tmk_track track = *lane;
    if (track.shown_tid < 0) {
        track.shown_tid = CLAMP(slice->tid, 0, INT32_MAX);
    }
    open_slice(writer, phase_of(slice), &track, slice, slice->ts);
    put_details(writer, slice);
    tmk_json_end_object(&writer->json);
    for (size_t i = 0; i < flows->leaving_count; i++) {
        write_flow_end(writer, &track, flows, flows->leaving[i], false);
    }
    for (size_t i = 0; i < flows->arriving_count; i++) {
        write_flow_end(writer, &track, flows, flows->arriving[i], true);
    }
    if (slice->kind == TMK_SLICE_ASYNC && !slice->open) {
        open_slice(writer, "e", &track, slice, tmk_saturating_add(slice->ts, slice->dur));
        tmk_json_end_object(&writer->json);
    }
}

static void write_sample(void *data, const tmk_track *track, int64_t ts, int64_t integer,
                         const double *real)
{
    chrome_writer *writer = data;
    open_event(writer, "C", writer->counter_name, track);
    put_microseconds(writer, "ts", ts);
    tmk_json_key(&writer->json, "args");
    tmk_json_begin_object(&writer->json);
    tmk_json_key(&writer->json, "value");
    if (real != NULL) {
        tmk_json_double(&writer->json, *real);
    } else {
        tmk_json_int(&writer->json, integer);
    }
    tmk_json_end_object(&writer->json);
    tmk_json_end_object(&writer->json);
}

const tmk_export_format tmk_export_chrome = {
    .endings = (const char *const[]){".json", ".json.gz", NULL},
    .start = start,
    .finish = finish,
    .track = write_track,
    .begin = write_slice,
    .sample = write_sample,
};
