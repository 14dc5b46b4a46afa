#include "query/formats/chrome_format.h"

#include "query/formats/chrome_trace.h"

#include <string.h>

enum {
    SORTER_BYTES = 16 << 20
};

static void clear_trace(tmk_chrome_trace *trace)
{
    tmk_chrome_threads_free(trace->threads);
    tmk_chrome_counters_free(trace->counters);
    tmk_sorter_free(trace->pairs);
    tmk_sorter_free(trace->nesting);
    tmk_sorter_free(trace->flows);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tmk_chrome_trace, clear_trace)

bool tmk_chrome_hold(tmk_chrome_trace *trace, size_t bytes, const char *what, GError **error)
{
    trace->held_bytes += bytes;
    return trace->held_bytes <= TMK_CHROME_MAX_HELD_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "it has more %s than fit in %d MiB; split the trace into several files", what,
                    TMK_CHROME_MAX_HELD_BYTES >> 20);
}

static bool read_events(tmk_chrome_trace *trace, tmk_input *input, GError **error)
{
    uint64_t mended = 0;
    if (!tmk_chrome_scan(input, tmk_chrome_take_event, trace, &mended, error)) {
        return false;
    }
    tmk_sink_tell_mended(trace->sink, mended);
    return trace->last_number == 0 || trace->saw_phase ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "it is JSON, but not a Chrome trace: nothing in its list has a \"ph\"");
}

bool tmk_chrome_read(tmk_input *input, tmk_sink *sink, size_t sorter_bytes, GError **error)
{
    g_auto(tmk_chrome_trace) trace = {
        .sink = sink,
        .threads = tmk_chrome_threads_new(),
        .counters = tmk_chrome_counters_new(sorter_bytes),
        .pairs = tmk_sorter_new(sorter_bytes),
        .nesting = tmk_sorter_new(sorter_bytes),
        .flows = tmk_sorter_new(sorter_bytes),
        .earliest = INT64_MAX,
    };
    return read_events(&trace, input, error) && tmk_chrome_write_threads(&trace, error) &&
           tmk_chrome_write_counters(&trace, error) && tmk_chrome_match_pairs(&trace, error) &&
           tmk_chrome_write_spans(&trace, error) && tmk_chrome_write_links(&trace, error);
}

static bool read_trace(tmk_input *input, tmk_sink *sink, GError **error)
{
    return tmk_chrome_read(input, sink, SORTER_BYTES, error);
}

/* Any JSON, and UTF-16 too, so that the reader can say what is wrong with it. */
static bool recognise(const uint8_t *head, size_t size)
{
    if (size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0)) {
        return true;
    }
    size_t at = size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < size && g_ascii_isspace(head[at])) {
        at++;
    }
    return at < size && (head[at] == '[' || head[at] == '{');
}

const tmk_import_format tmk_import_chrome = {
    .name = "chrome",
    .title = "Chrome JSON traces",
    .recognise = recognise,
    .read = read_trace,
};
