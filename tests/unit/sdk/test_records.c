/* What a program records comes back, from memory and from a file. */
#include "tests/unit/sdk/listener.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static tmk_model *model;

static void start(void **state, uint32_t size_kb)
{
    assert_int_equal(init_for(*state, TMK_BACKEND_IN_PROCESS, size_kb), 0);
}

/* Through a file, after checking that memory holds as much. The fixture removes the path. */
static void read_model(void **state)
{
    const char *path = ((listener *)*state)->path;
    tmk_model *direct;
    tmk_model_free(model);
    assert_int_equal(tmk_model_read(NULL, &direct), 0);
    assert_int_equal(tmk_trace_write_file(path), 0);
    assert_int_equal(tmk_model_read(path, &model), 0);
    for (uint32_t kind = 0; kind <= TMK_MODEL_THREADS; kind++) {
        assert_int_equal(tmk_model_count(model, kind), tmk_model_count(direct, kind));
    }
    assert_memory_equal(tmk_model_loss(model), tmk_model_loss(direct), sizeof(tmk_trace_loss));
    assert_int_equal(tmk_model_loss(model)->damaged, 0);
    tmk_model_free(direct);
}

static void the_size_hint_is_honoured_or_the_default_used(void **state)
{
    const uint32_t sizes[][2] = {{0, 4096}, {4, 4}, {6, 4096}, {32768, 32768}, {32772, 4096}};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        start(state, sizes[i][0]);
        assert_int_equal(tmk_buffer_size_kb(), sizes[i][1]);
        tmk_shutdown();
        assert_int_equal(tmk_buffer_size_kb(), 0);
    }
}

static void misuse_is_refused_or_ignored(void **state)
{
    assert_int_equal(tmk_span_begin("a", "b"), 0);
    assert_int_equal(tmk_declare_label("a"), 0);
    assert_false(tmk_is_recording());
    assert_int_equal(tmk_trace_read(NULL, NULL), -ENODATA);
    assert_int_equal(init_for(*state, 0, 0), -EINVAL);
    assert_int_equal(init_for(*state, 4, 0), -EINVAL);
    g_autofree char *long_text = g_strnfill(1024, 'x');
    assert_int_equal(init_for(&(listener){.path = long_text}, TMK_BACKEND_SYSTEM, 0),
                     -ENAMETOOLONG);
    start(state, 0);
    assert_int_equal(init_for(*state, TMK_BACKEND_IN_PROCESS, 0), -EALREADY);
    assert_int_equal(tmk_set_categories(long_text), -E2BIG);
    assert_int_equal(tmk_trace_write_file("/dev/full"), -ENOSPC);
    int64_t span = tmk_span_begin(NULL, NULL);
    tmk_span_end(0);
    tmk_span_end(span + 1);
    assert_int_equal(tmk_span_current(), span);
    tmk_span_end(span);
    tmk_span_end(span);
    read_model(state);
    assert_int_equal(tmk_model_count(model, TMK_MODEL_SPANS), 1);
}

static void spans_nest_and_keep_their_arguments(void **state)
{
    start(state, 0);
    int64_t outer = tmk_span_begin("db", "outer");
    TMK_SPAN_ARGS(outer, tmk_arg_int("i", -1));
    int64_t inner = TMK_SPAN_BEGIN("db", "inner");
    TMK_SPAN_ARGS(inner, tmk_arg_string("s", "text"), tmk_arg_bool("b", true));
    TMK_SPAN_ARGS(outer, tmk_arg_uint("u", UINT64_MAX), tmk_arg_double("d", 0.5));
    read_model(state);
    assert_int_equal(tmk_model_span(model, 1)->state, TMK_TRACE_OPEN);
    tmk_span_end(outer);
    read_model(state);
    const tmk_trace_span *child = tmk_model_span(model, 0);
    const tmk_trace_span *parent = tmk_model_span(model, 1);
    assert_null(tmk_model_span(model, 2));
    assert_true(child->id == inner && child->parent_id == outer && parent->parent_id == 0);
    assert_true(child->state == TMK_TRACE_WHOLE && child->tid == gettid());
    assert_string_equal(child->category.text, "db");
    assert_string_equal(child->name.text, "inner");
    assert_true(child->arg_count == 2 && parent->arg_count == 3);
    assert_string_equal(child->args[0].value.string, "text");
    assert_true(child->args[1].type == TMK_ARG_TYPE_BOOL && child->args[1].value.integer == 1);
    assert_string_equal(parent->args[1].key, "u");
    assert_true(parent->args[0].value.integer == -1 && parent->args[2].value.real == 0.5);
    assert_true(parent->args[1].value.unsigned_integer == UINT64_MAX);
}

static gpointer end_async(gpointer span)
{
    tmk_async_end(span, (tmk_arg[]){tmk_arg_int("status", 200)}, 1);
    tmk_async_end(span, NULL, 0);
    return NULL;
}

static void an_async_span_ends_once_on_any_thread(void **state)
{
    start(state, 0);
    TMK_SPAN_AS(parent, "net", "serve");
    tmk_async_span span;
    int64_t id = tmk_async_begin(&span, "net", "request");
    assert_int_equal(tmk_span_current(), parent);
    g_thread_join(g_thread_new("other", end_async, &span));
    read_model(state);
    assert_int_equal(tmk_model_count(model, TMK_MODEL_SPANS), 2);
    const tmk_trace_span *got = tmk_model_span(model, 0);
    assert_true(got->async && got->id == id && got->parent_id == parent && got->tid == gettid());
    assert_int_equal(got->args[0].value.integer, 200);
}

static void the_graph_events_and_counters_come_back(void **state)
{
    start(state, 0);
    tmk_set_thread_name("main loop");
    int64_t label = tmk_declare_label("conv1");
    int64_t entity = tmk_declare_entity("layer");
    int64_t class = tmk_declare_event_class("start");
    int64_t event = tmk_instant("start", "go", (tmk_arg[]){tmk_arg_int("n", 3)}, 1);
    int64_t link = tmk_declare_link(TMK_RELATION_EXECUTION, entity, event, class);
    assert_int_equal(tmk_declare_link(TMK_RELATION_LABEL, 0, label, 0), 0);
    tmk_flow(event, TMK_ROLE_END, tmk_flow_key("a"));
    TMK_COUNTER("queue.depth", INT64_MAX);
    TMK_COUNTER("queue.load", 0.25F);
    read_model(state);
    assert_int_equal(tmk_model_origin(model)->pid, getpid());
    assert_string_equal(tmk_model_thread(model, 1)->name, "main loop");
    assert_int_equal(tmk_model_label(model, 0)->id, label);
    assert_string_equal(tmk_model_entity(model, 0)->name, "layer");
    assert_int_equal(tmk_model_event_class(model, 0)->id, class);
    assert_string_equal(tmk_model_event(model, 0)->class_name.text, "start");
    assert_int_equal(tmk_model_event(model, 0)->args[0].value.integer, 3);
    const tmk_trace_link *got = tmk_model_link(model, 0);
    assert_true(got->id == link && got->head == entity && got->tail == event);
    assert_true(got->attribute == class && got->relation == TMK_RELATION_EXECUTION);
    assert_int_equal(tmk_model_flow(model, 0)->key, 0xaf63dc4c8601ec8c); /* FNV-1a's own vector. */
    assert_int_equal(tmk_model_flow(model, 0)->role, TMK_ROLE_END);
    assert_int_equal(tmk_model_counter(model, 0)->value.integer, INT64_MAX);
    assert_true(tmk_model_counter(model, 1)->real &&
                tmk_model_counter(model, 1)->value.real == 0.25);
}

static bool site_records(void)
{
    TMK_SPAN_AS(span, "net.tcp", "send");
    return span != 0;
}

static void categories_switch_while_running(void **state)
{
    assert_false(site_records());
    start(state, 0);
    assert_true(site_records());
    const char *off[] = {"-*", "-net.*", "-*,net", " db , - *.tcp \r\n", "net.tcp,-n*t*p"};
    const char *on[] = {"", "-net", "-*,,net.*", "-NET.TCP", "-*, net.tcp\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(off); i++) {
        assert_int_equal(tmk_set_categories(off[i]), 0);
        assert_false(site_records() || tmk_span_begin("net.tcp", "x") != 0);
        assert_int_equal(tmk_set_categories(on[i]), 0);
        assert_true(site_records() && tmk_category_is_enabled("net.tcp"));
    }
    tmk_shutdown();
    assert_false(site_records());
    g_setenv("TELEMARK_CATEGORIES", "-db", true);
    start(state, 0);
    assert_true(!tmk_category_is_enabled("db") && site_records());
    read_model(state);
    assert_string_equal(tmk_model_span(model, 0)->name.text, "send");
}

static void names_without_end_are_all_kept(void **state)
{
    enum {
        NAMES = 20000
    };
    start(state, 0);
    char name[32];
    for (int i = 0; i <= NAMES; i++) {
        g_snprintf(name, sizeof name, "request %d", i);
        int64_t span = TMK_SPAN_BEGIN("web", name);
        TMK_SPAN_ARGS(span, tmk_arg_int("i", i));
        tmk_span_end(i < NAMES ? span : 0);
    }
    TMK_INSTANT("late", "literal");
    read_model(state);
    for (int i = 0; i <= NAMES; i++) {
        g_snprintf(name, sizeof name, "request %d", i);
        assert_string_equal(tmk_model_span(model, i)->name.text, name);
    }
    assert_int_equal(tmk_model_span(model, NAMES - 1)->name.number, 0);
    assert_int_equal(tmk_model_span(model, NAMES - 1)->args[0].value.integer, NAMES - 1);
    assert_int_not_equal(tmk_model_event(model, 0)->name.number, 0);
}

static void the_limits_cut_texts_and_count_spans(void **state)
{
    start(state, 0);
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < 3000; i++) {
        g_string_append(text, "é");
    }
    int64_t outermost = tmk_span_begin(text->str, text->str);
    TMK_SPAN_ARGS(outermost, tmk_arg_string("long", text->str));
    for (int i = 1; i < 300; i++) {
        TMK_SPAN_ARGS(outermost, tmk_arg_int("i", i));
        (void)TMK_SPAN_BEGIN("a", "deep");
    }
    tmk_span_end(outermost);
    read_model(state);
    assert_int_equal(tmk_model_count(model, TMK_MODEL_SPANS), 256);
    assert_int_equal(tmk_model_loss(model)->spans, 300 - 256);
    const tmk_trace_span *span = tmk_model_span(model, 255);
    assert_int_equal(strlen(span->category.text), 62);
    assert_int_equal(strlen(span->name.text), 254);
    assert_int_equal(strlen(span->args[0].value.string), 4094);
    assert_int_equal(span->arg_count, 64);
}

static void a_full_buffer_counts_and_taking_makes_room(void **state)
{
    start(state, 4);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 500; i++) {
            TMK_SPAN("a", "b");
            TMK_INSTANT("a", "c");
            tmk_counter_int("a.d", i);
        }
        read_model(state);
        tally seen = {0};
        assert_int_equal(tmk_trace_take(&tally_callbacks, &seen), 0);
        assert_in_range(seen.spans[TMK_TRACE_WHOLE], 1, 499);
        assert_int_equal(seen.spans[TMK_TRACE_WHOLE] + seen.loss.spans, 500);
        assert_int_equal(seen.records + seen.loss.records, 500);
        assert_int_equal(seen.frames + seen.loss.frames, 500);
    }
}

static void a_measured_span_has_its_counters(void **state)
{
    enum {
        PAGES = 50
    };
    start(state, 0);
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int64_t span = tmk_span_begin("a", "touch");
    uint32_t got = tmk_span_measure(span, TMK_MEASURE_ALL);
    for (size_t i = 0; i < PAGES; i++) {
        memory[i * page] = 1;
    }
    g_usleep(20000);
    tmk_span_end(span);
    munmap(memory, PAGES * page);
    read_model(state);
    const tmk_trace_span *measured = tmk_model_span(model, 0);
    assert_int_equal(measured->arg_count, __builtin_popcount(got));
    const tmk_arg *last = &measured->args[measured->arg_count - 4];
    assert_string_equal(last[1].key, "preemptions");
    assert_string_equal(last[2].key, "waits");
    assert_in_range(last[2].value.unsigned_integer, 1, PAGES);
    assert_string_equal(last[3].key, "io_bytes");
    assert_string_equal(last[-1].key, "page_faults");
    assert_in_range(last[-1].value.unsigned_integer, PAGES, 10 * PAGES);
    assert_string_equal(last->key, "cpu_time_ns");
    assert_in_range(last->value.unsigned_integer, 1, measured->dur - 10000000);
}

static tmk_app_space *make_heap(uint32_t tiles)
{
    tmk_app_space *heap = tmk_app_space_new("heap", "The heap", "Block", tiles);
    const tmk_app_stream streams[] = {
        {sizeof *streams, TMK_CELL_BYTE, .name = "state", .style = TMK_STYLE_ENUM,
         .enum_names = (const char *[]){"free", "live", "dead"}, .enum_count = 3},
        {sizeof *streams, TMK_CELL_SHORT, .name = "used", .style = TMK_STYLE_PERCENT_VAR,
         .paint = TMK_PAINT_ZERO, .colour = 0x102030, .prefix = "Used: ", .suffix = " bytes",
         .max_stream = "size", .min = -1, .max = 9, .zero = 2, .default_value = 7},
        {sizeof *streams, TMK_CELL_INT64, .name = "size"},
        {sizeof *streams, TMK_CELL_DOUBLE, .name = "age"}};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(tmk_app_space_add_stream(heap, &streams[i]), i);
    }
    assert_int_equal(tmk_app_space_add_stream(heap, &streams[0]), -EEXIST);
    return heap;
}

static void a_frame_has_all_that_its_space_was_given(void **state)
{
    start(state, 0);
    assert_null(tmk_app_space_new("a.b", NULL, NULL, 1));
    tmk_app_space *heap = make_heap(3);
    tmk_app_space_set_int(heap, 0, 0, -1000);
    tmk_app_space_add_int(heap, 1, 1, 100000);
    tmk_app_space_set_int(heap, 2, 2, INT64_MAX - 1);
    tmk_app_space_set_double(heap, 3, 2, 0.5);
    tmk_app_space_set_int(heap, -1, 3, 1);
    tmk_app_space_control(heap, 1, UINT32_MAX, TMK_CONTROL_SEPARATOR);
    tmk_app_space_control(heap, 2, 1, TMK_CONTROL_UNUSED);
    assert_int_equal(tmk_app_space_name_tile(heap, 1, "0x1000"), 0);
    assert_int_equal(tmk_app_space_summarize(heap, 1, (double[]){1}, 1), -EINVAL);
    assert_int_equal(tmk_app_space_summarize(heap, 1, (double[]){1, 4}, 2), 0);
    tmk_app_space_send(heap, "before");
    tmk_app_space_reset(heap);
    tmk_app_space_send(heap, "after");
    assert_int_equal(tmk_app_space_resize(heap, 65537), -E2BIG);
    assert_int_equal(tmk_app_space_resize(heap, 65536), 0);
    tmk_app_space_set_int(heap, 2, 65535, 42);
    for (int i = 0; i < 4; i++) { /* The buffer has room for three. */
        tmk_app_space_send(heap, "large");
    }
    tmk_app_space_free(heap);
    read_model(state);

    const tmk_trace_frame *frame = tmk_model_frame(model, 0);
    assert_string_equal(frame->event, "before");
    assert_string_equal(frame->tile_title, "Block");
    assert_string_equal(frame->tile_names[1], "0x1000");
    assert_memory_equal(frame->controls, ((uint8_t[]){1, 9, 12}), 3);
    assert_string_equal(frame->columns[0]->stream->enum_names[2], "dead");
    const tmk_trace_column *used = frame->columns[1];
    assert_string_equal(used->stream->suffix, " bytes");
    assert_string_equal(used->stream->max_stream, "size");
    assert_true(used->stream->colour == 0x102030 && used->stream->paint == TMK_PAINT_ZERO);
    assert_true(used->stream->min == -1 && used->stream->max == 9 && used->stream->zero == 2);
    assert_true(used->summary_count == 2 && used->summary[1] == 4);
    assert_true(used->values[0].integer == 7 && used->values[1].integer == INT16_MAX);
    assert_int_equal(frame->columns[0]->values[0].integer, INT8_MIN);
    assert_int_equal(frame->columns[2]->values[2].integer, INT64_MAX - 1);
    assert_true(frame->columns[3]->values[2].real == 0.5);

    const tmk_trace_frame *reset = tmk_model_frame(model, 1);
    assert_true(reset->layout == frame->layout && reset->columns[1]->summary_count == 0);
    assert_true(reset->columns[1]->values[1].integer == 7 && reset->controls[2] == 1);
    const tmk_trace_frame *large = tmk_model_frame(model, 4);
    assert_true(large->layout != frame->layout && large->columns[2]->values[65535].integer == 42);
    assert_int_equal(tmk_model_loss(model)->frames, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        listener_test(the_size_hint_is_honoured_or_the_default_used),
        listener_test(misuse_is_refused_or_ignored),
        listener_test(spans_nest_and_keep_their_arguments),
        listener_test(an_async_span_ends_once_on_any_thread),
        listener_test(the_graph_events_and_counters_come_back),
        listener_test(categories_switch_while_running),
        listener_test(names_without_end_are_all_kept),
        listener_test(the_limits_cut_texts_and_count_spans),
        listener_test(a_full_buffer_counts_and_taking_makes_room),
        listener_test(a_measured_span_has_its_counters),
        listener_test(a_frame_has_all_that_its_space_was_given),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tmk_model_free(model);
    return failures;
}
