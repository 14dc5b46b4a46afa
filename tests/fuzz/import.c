/* The import formats. What they make of a file must pass the collector's decoders. */
#include "tests/fuzz/fuzz.h"

#include "collector/http/trace_intake.h"
#include "query/formats/import_format.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/sample_program.h"

#include <fcntl.h>

static bool take_block(const tmk_timeline *block, G_GNUC_UNUSED void *data,
                       G_GNUC_UNUSED GError **error)
{
    sample_check_block(block);
    return true;
}

static bool take_frames(GBytes *frames, const GPtrArray *layouts, G_GNUC_UNUSED void *data,
                        G_GNUC_UNUSED GError **error)
{
    sample_check_frames(frames, layouts);
    return true;
}

static void run(const uint8_t *data, size_t size)
{
    fuzz_write("input", data, (gssize)size);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_input) input = tmk_input_new(open("input", O_RDONLY | O_CLOEXEC), &error);
    const tmk_import_format *format =
        input != NULL ? tmk_import_format_recognise(input, &error) : NULL;
    g_autoptr(tmk_sink) sink = tmk_sink_new(
        &(tmk_sink_settings){.take_block = take_block, .take_frames = take_frames, .id_base = 1});
    fuzz_outcome(format != NULL && format->read(input, sink, &error) &&
                     tmk_sink_finish(sink, &error),
                 &error);
}

static void start_chrome(void)
{
    FUZZ_SEED_TEXTS(
        "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[{\"ph\":\"X\",\"name\":\"a\",\"cat\":\"c\","
        "\"ts\":1.5,\"dur\":9e0,\"pid\":1,\"tid\":\"t\",\"args\":{\"k\":[1,{\"b\":null}]}},"
        "{\"ph\":\"X\",\"name\":\"\\u00e9\",\"ts\":\"2\",\"dur\":1,\"pid\":1,\"tid\":\"t\"}]}",
        "[{\"ph\":\"B\",\"name\":\"a\",\"ts\":1,\"args\":{\"a\":1}},{\"ph\":\"i\",\"ts\":2,\"s\":"
        "\"g\"},"
        "{\"ph\":\"E\",\"ts\":3,\"args\":{\"a\":2}},{\"ph\":\"B\",\"ts\":4},",
        "[{\"ph\":\"b\",\"id\":\"0x1\",\"ts\":1},{\"ph\":\"n\",\"id2\":{\"local\":1},\"ts\":2},"
        "{\"ph\":\"e\",\"id\":\"0x1\",\"scope\":\"s\",\"ts\":3}]",
        "[{\"ph\":\"X\",\"ts\":1,\"dur\":5,\"bind_id\":1,\"flow_out\":true},{\"ph\":\"s\",\"id\":1,"
        "\"ts\":2},{\"ph\":\"f\",\"bp\":\"e\",\"id\":1,\"ts\":3}]",
        "[{\"ph\":\"C\",\"name\":\"a.b\",\"id\":1,\"ts\":1,\"args\":{\"x\":1,\"y\":2.5}},"
        "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":2,\"args\":{\"name\":\"n\"}},"
        "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"args\":{\"name\":\"p\"}}]");
}

static void start_trace_file(void)
{
    tmk_init_args args = TMK_INIT_TESTING;
    g_assert(tmk_init(&args) == 0);
    TMK_SPAN("fuzz", "open");
    sample_program_record(2);
    g_assert(tmk_trace_write_file("seed") == 0);
    g_autoptr(GMappedFile) file = g_mapped_file_new("seed", FALSE, NULL);
    fuzz_seed(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

static void start_otlp(void)
{
    FUZZ_SEED_TEXTS(sample_otlp);
    g_autoptr(GBytes) packed = sample_otlp_packed();
    fuzz_seed_bytes(packed);
}

/* As a file, and as the body of a request. */
static void run_otlp(const uint8_t *data, size_t size)
{
    run(data, size);
    tmk_trace_intake *intake = tmk_trace_intake_new();
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GBytes) body = g_bytes_new_static(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) faults = g_string_new(NULL);
    tmk_trace_tally tally = {.spans = spans, .faults = faults};
    g_autoptr(GBytes) request = tmk_trace_intake_convert(intake, body, false, &tally, &error);
    fuzz_outcome(request != NULL, &error);
    tmk_trace_intake_free(intake);
}

/* tests/e2e/seeds_armnn.py writes the seeds of `armnn`. */
const fuzz_target fuzz_armnn = {.name = "armnn", .run = run, .weight = 2};
const fuzz_target fuzz_chrome = {.name = "chrome", .start = start_chrome, .run = run, .weight = 3};
const fuzz_target fuzz_otlp = {.name = "otlp", .start = start_otlp, .run = run_otlp, .weight = 2};
const fuzz_target fuzz_trace_file = {
    .name = "trace_file", .start = start_trace_file, .run = run, .weight = 2};
