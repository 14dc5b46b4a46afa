/* What built programs rely on: layouts, constants, and the ways in which both may grow. A line here
 * may be added, but never changed. */
#include "sdk/trace_file.h"
#include "tests/unit/sdk/listener.h"

#include <errno.h>

/* The constants are 0, 1, 2... or 1, 2, 4... */
#define assert_counts(...) assert_series((int[]){__VA_ARGS__, -1}, 0, false)
#define assert_bits(...) assert_series((int[]){__VA_ARGS__, -1}, 1, true)

static void assert_series(const int *values, int expected, bool doubles)
{
    for (; *values >= 0; values++, expected += doubles ? expected : 1) {
        assert_int_equal(*values, expected);
    }
}

static void constants_keep_their_values(void **state)
{
    (void)state;
    assert_bits(TMK_BACKEND_IN_PROCESS, TMK_BACKEND_SYSTEM);
    assert_bits(TMK_MEASURE_CYCLES, TMK_MEASURE_INSTRUCTIONS, TMK_MEASURE_FAULTS,
                TMK_MEASURE_CPU_TIME, TMK_MEASURE_PREEMPTIONS, TMK_MEASURE_WAITS, TMK_MEASURE_IO);
    assert_bits(TMK_CONTROL_USED, TMK_CONTROL_BACKGROUND, TMK_CONTROL_UNUSED, TMK_CONTROL_SEPARATOR,
                TMK_CONTROL_LINK);
    assert_counts(TMK_ARG_TYPE_INT, TMK_ARG_TYPE_UINT, TMK_ARG_TYPE_DOUBLE, TMK_ARG_TYPE_BOOL,
                  TMK_ARG_TYPE_STRING);
    assert_counts(TMK_ROLE_BEGIN, TMK_ROLE_STEP, TMK_ROLE_END);
    assert_counts(TMK_RELATION_RETENTION, TMK_RELATION_EXECUTION, TMK_RELATION_DATA,
                  TMK_RELATION_LABEL);
    assert_counts(TMK_CELL_INT64, TMK_CELL_DOUBLE, TMK_CELL_BYTE, TMK_CELL_SHORT, TMK_CELL_INT);
    assert_counts(TMK_APP_GAUGE, TMK_APP_CUMULATIVE, TMK_APP_DELTA);
    assert_counts(TMK_STYLE_PLAIN, TMK_STYLE_PLUS, TMK_STYLE_MAX_VAR, TMK_STYLE_PERCENT,
                  TMK_STYLE_PERCENT_VAR, TMK_STYLE_ENUM);
    assert_counts(TMK_PAINT_PLAIN, TMK_PAINT_ZERO);
    assert_counts(TMK_TRACE_WHOLE, TMK_TRACE_OPEN, TMK_TRACE_ENDED, TMK_TRACE_UNFINISHED);
    assert_counts(TMK_MODEL_SPANS, TMK_MODEL_EVENTS, TMK_MODEL_LABELS, TMK_MODEL_ENTITIES,
                  TMK_MODEL_EVENT_CLASSES, TMK_MODEL_LINKS, TMK_MODEL_FLOWS, TMK_MODEL_COUNTERS,
                  TMK_MODEL_FRAMES, TMK_MODEL_THREADS);
    assert_int_equal(TMK_TRACE_TEXT_NUMBERS, 32768);
}

#define AT(field, offset) assert_int_equal(offsetof(tested, field), offset)
#define LAYOUT(type, ...)                                                                          \
    do {                                                                                           \
        typedef type tested;                                                                       \
        __VA_ARGS__;                                                                               \
    } while (0)

static void fields_keep_their_places(void **state)
{
    (void)state;
    LAYOUT(tmk_init_args, AT(size, 0), AT(backends, 4), AT(shmem_size_hint_kb, 8), AT(reserved, 12),
           AT(socket_path, 16), AT(categories, 24), AT(process_name, 32));
    LAYOUT(tmk_arg, AT(key, 0), AT(type, 8), AT(value, 16));
    LAYOUT(tmk_site, AT(enabled, 0), AT(category, 8), AT(name, 16), AT(cache, 24));
    LAYOUT(tmk_app_stream, AT(size, 0), AT(type, 4), AT(kind, 8), AT(style, 12), AT(paint, 16),
           AT(colour, 20), AT(name, 24), AT(help, 32), AT(unit, 40), AT(prefix, 48), AT(suffix, 56),
           AT(max_stream, 64), AT(enum_names, 72), AT(enum_count, 80), AT(min, 88), AT(max, 96),
           AT(zero, 104), AT(default_value, 112));
    LAYOUT(tmk_trace_text, AT(text, 0), AT(number, 8));
    LAYOUT(tmk_trace_origin, AT(process_name, 0), AT(pid, 8), AT(id_base, 16), AT(start_ts, 24),
           AT(wall_offset_ns, 32));
    LAYOUT(tmk_trace_span, AT(id, 0), AT(parent_id, 8), AT(ts, 16), AT(dur, 24), AT(tid, 32),
           AT(category, 40), AT(name, 56), AT(args, 72), AT(arg_count, 80), AT(state, 88),
           AT(async, 92));
    LAYOUT(tmk_trace_event, AT(id, 0), AT(ts, 8), AT(tid, 16), AT(class_name, 24), AT(name, 40),
           AT(args, 56), AT(arg_count, 64));
    LAYOUT(tmk_trace_named, AT(id, 0), AT(name, 8));
    LAYOUT(tmk_trace_link, AT(id, 0), AT(head, 8), AT(tail, 16), AT(attribute, 24),
           AT(relation, 32));
    LAYOUT(tmk_trace_flow, AT(span_id, 0), AT(ts, 8), AT(key, 16), AT(role, 24));
    LAYOUT(tmk_trace_counter, AT(ts, 0), AT(name, 8), AT(value, 24), AT(real, 32));
    LAYOUT(tmk_trace_thread, AT(ts, 0), AT(tid, 8), AT(name, 16));
    LAYOUT(tmk_trace_column, AT(stream, 0), AT(values, 8), AT(summary, 16), AT(summary_count, 24));
    LAYOUT(tmk_trace_frame, AT(ts, 0), AT(event, 8), AT(space, 16), AT(help, 24),
           AT(tile_title, 32), AT(layout, 40), AT(columns, 48), AT(stream_count, 56),
           AT(tile_names, 64), AT(controls, 72), AT(tile_count, 80));
    LAYOUT(tmk_trace_loss, AT(spans, 0), AT(records, 8), AT(frames, 16), AT(damaged, 24));
    LAYOUT(tmk_trace_callbacks, AT(size, 0), AT(on_origin, 8), AT(on_span, 16), AT(on_event, 24),
           AT(on_label, 32), AT(on_entity, 40), AT(on_event_class, 48), AT(on_link, 56),
           AT(on_flow, 64), AT(on_counter, 72), AT(on_frame, 80), AT(on_thread, 88),
           AT(on_loss, 96));

    /* Programs hold these, or step through arrays of them. */
    assert_int_equal(sizeof(tmk_arg), 24);
    assert_int_equal(sizeof(tmk_site), 32);
    assert_int_equal(sizeof(tmk_async_span), 512);
    assert_int_equal(sizeof(tmk_trace_text), 16);
    assert_int_equal(sizeof(tmk_trace_value), 8);
}

static void a_struct_from_a_later_header_is_taken_and_one_with_no_size_is_not(void **state)
{
    (void)state;
    struct {
        tmk_init_args known;
        const char *later;
    } args = {TMK_INIT_TESTING, "ignored"};
    args.known.size = 39;
    assert_int_equal(tmk_init(&args.known), -EINVAL);
    args.known.size = sizeof args;
    args.known.reserved = 1;
    assert_int_equal(tmk_init(&args.known), -EINVAL);
    args.known.reserved = 0;
    assert_int_equal(tmk_init(&args.known), 0);

    tmk_app_space *space = tmk_app_space_new("space", NULL, NULL, 1);
    tmk_app_stream streams[2] = {{.name = "a"}, {.size = UINT32_MAX}};
    assert_int_equal(tmk_app_space_add_stream(space, streams), -EINVAL);
    streams[0].size = sizeof streams;
    assert_int_equal(tmk_app_space_add_stream(space, streams), 0);
    tmk_app_space_send(space, "sent");
    tmk_app_space_free(space);

    tally seen = {0};
    tmk_trace_callbacks callbacks[2] = {tally_callbacks, tally_callbacks};
    callbacks[0].size = 0;
    assert_int_equal(tmk_trace_take(callbacks, &seen), -EINVAL);
    assert_int_equal(tmk_trace_read_file("/dev/null", callbacks, &seen), -EINVAL);
    callbacks[0].size = sizeof callbacks;
    assert_int_equal(tmk_trace_take(callbacks, &seen), 0);
    assert_int_equal(seen.frames, 1);
}

/* The sizes that programs built with the first header give. */
static void a_struct_from_the_first_header_is_taken(void **state)
{
    (void)state;
    assert_int_equal(tmk_init(&(tmk_init_args){.size = 40, .backends = TMK_BACKEND_IN_PROCESS}), 0);
    tmk_app_space *space = tmk_app_space_new("space", NULL, NULL, 1);
    assert_int_equal(tmk_app_space_add_stream(space, &(tmk_app_stream){.size = 120, .name = "a"}),
                     0);
    tmk_app_space_free(space);
    assert_int_equal(tmk_trace_read(&(tmk_trace_callbacks){.size = 104}, NULL), 0);
}

static void what_a_later_version_adds_to_records_is_skipped(void **state)
{
    const char *path = ((listener *)*state)->path;
    struct {
        sdk_file_header header;
        uint64_t unknown[2];
        sdk_span span;
        char span_tail[24];
        sdk_flow flow;
        uint64_t flow_tail;
        sdk_head end;
    } file = {
        .header.version = 1,
        .unknown = {sdk_make_head(100, 16, 0xff, 1), UINT64_MAX},
        .span = {sdk_make_head(SDK_SPAN, sizeof(sdk_span) + 24, 0xf8, 1), sdk_make_pair(1, 0), 0, 5,
                 12},
        .span_tail = "name\0\5key\0text\0\0\77later",
        .flow = {sdk_make_head(SDK_FLOW, sizeof(sdk_flow) + 8, TMK_ROLE_END, 1), 1, 6, 99},
        .flow_tail = UINT64_MAX,
        .end = sdk_make_head(SDK_END, 8, 0, 0),
    };
    memcpy(file.header.magic, TMK_TRACE_MAGIC, sizeof file.header.magic);
    assert_true(g_file_set_contents_full(path, (char *)&file, sizeof file, 0, 0600, NULL));
    tmk_model *model;
    assert_int_equal(tmk_model_read(path, &model), 0);
    const tmk_trace_span *span = tmk_model_span(model, 0);
    assert_int_equal(span->dur, 7);
    assert_int_equal(span->arg_count, 1);
    assert_string_equal(span->args[0].value.string, "text");
    assert_int_equal(tmk_model_flow(model, 0)->key, 99);
    tmk_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_keep_their_values),
        cmocka_unit_test(fields_keep_their_places),
        listener_test(a_struct_from_a_later_header_is_taken_and_one_with_no_size_is_not),
        listener_test(a_struct_from_the_first_header_is_taken),
        listener_test(what_a_later_version_adds_to_records_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
