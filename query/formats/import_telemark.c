/* The trace files that libtelemark writes (docs/trace-format.md). Times become wall times, and ids
 * stay those that the program was given. */
#include "query/formats/import_format.h"
#include "recording/recording.h"
#include "recording/spaces.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    tmk_input *input;
    tmk_sink *sink;
    int64_t start_ns;
    GError *error; /* The first, of the input or the sink. */
} reading;

static bool recognise(const uint8_t *head, size_t size)
{
    size_t magic_size = strlen(TMK_TRACE_MAGIC);
    return size >= magic_size && memcmp(head, TMK_TRACE_MAGIC, magic_size) == 0;
}

static ptrdiff_t read_bytes(void *source, void *bytes, size_t size)
{
    reading *state = source;
    size_t got = 0;
    if (state->error != NULL || !tmk_input_read(state->input, bytes, size, &got, &state->error)) {
        return -ECANCELED;
    }
    return (ptrdiff_t)got;
}

static void empty_block(void *data)
{
    reading *state = data;
    if (state->error != NULL || !tmk_sink_flush_if_full(state->sink, &state->error)) {
        tmk_timeline_clear(tmk_sink_block(state->sink));
    }
}

static void take_frame(const tmk_frame *frame, void *data)
{
    reading *state = data;
    if (state->error == NULL) {
        tmk_sink_add_frame(state->sink, frame, &state->error);
    }
}

/* Nothing in a file was reported before, and nothing will follow it. */
static bool settle_span(const tmk_trace_span *span, tmk_span_record *record, void *data)
{
    (void)data;
    record->state = span->state == TMK_TRACE_ENDED ? TMK_SPAN_WHOLE : TMK_SPAN_UNFINISHED;
    return true;
}

/* A file does not say when it lost something. */
static void add_gap(int64_t count, const char *reason, void *data)
{
    reading *state = data;
    tmk_sink_add_gap(state->sink, state->start_ns, 0, TMK_SDK_SOURCE, count, reason);
    tmk_sink_warn(state->sink, "%s", reason);
}

static bool read_trace(tmk_input *input, tmk_sink *sink, GError **error)
{
    reading state = {.input = input, .sink = sink};
    g_autoptr(tmk_recording) recording = tmk_recording_new(&(tmk_recording_settings){
        .from_file = true,
        .max_series = TMK_MAX_APP_SERIES,
        .block = tmk_sink_block(sink),
        .empty_block = empty_block,
        .take_frame = take_frame,
        .settle_span = settle_span,
        .data = &state,
    });
    int result = tmk_trace_read_from(read_bytes, &state, &tmk_recording_callbacks, recording);
    if (state.error != NULL) {
        g_propagate_error(error, state.error);
        return false;
    }
    if (result < 0) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "before byte %" PRIu64 ": %s",
                        tmk_input_offset(input), tmk_strerror(result));
    }
    state.start_ns = tmk_recording_start_ns(recording);
    tmk_recording_take_losses(recording, add_gap, &state);
    return true;
}

const tmk_import_format tmk_import_telemark = {
    .name = "telemark",
    .title = "libtelemark traces",
    .recognise = recognise,
    .read = read_trace,
};
