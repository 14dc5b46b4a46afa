/* An import shows whole or not at all, in every table. */
#include "base/clock.h"
#include "schema/frame.h"
#include "schema/timeline.h"
#include "tests/unit/sql/answer.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

enum {
    PARTS = 3
};

/* A batch to send. Each holds one row of every table, unless it is `empty`. */
typedef struct {
    int run, sequence;
    int file;
    bool last, abandon, live, empty, with_gap, with_open_span;
} part;

static GBytes *encode_rows(int64_t id, tmk_span_state state)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    int64_t name = tmk_timeline_intern(block, "x");
    tmk_timeline_add(block, TMK_SPANS,
                     &(tmk_span_record){.id = id, .ts = id, .name = name, .state = state});
    tmk_timeline_add(block, TMK_EVENTS, &(tmk_event_record){.id = id, .ts = id, .name = name});
    for (int table = TMK_ENTITIES; table <= TMK_EVENT_CLASSES; table++) {
        tmk_timeline_add(block, table, &(tmk_named_record){.id = id, .name = name});
    }
    tmk_timeline_add(block, TMK_LINKS, &(tmk_link_record){.id = id, .head = id, .tail = id});
    tmk_timeline_add(block, TMK_FLOWS,
                     &(tmk_flow_record){.key = 1, .ts = id, .span_id = id, .role = TMK_FLOW_STEP});
    tmk_timeline_add(block, TMK_SCHED, &(tmk_sched_record){.ts = id, .dur = 1, .comm = name});
    tmk_timeline_add(block, TMK_THREADS, &(tmk_thread_record){.ts = id, .tid = id, .name = name});
    return tmk_timeline_encode(block);
}

/* "both.n" comes from agents and files alike, and "file.n" only from files. */
static GBytes *encode_frames(scratch_store *store, int64_t ts, bool live)
{
    g_autoptr(tmk_frame_writer) writer = tmk_frame_writer_new();
    const char *spaces[] = {"both", live ? NULL : "file", NULL};
    for (size_t i = 0; spaces[i] != NULL; i++) {
        g_autoptr(tmk_space) space =
            tmk_space_new(spaces[i], "", "", &(tmk_stream){.name = "n"}, 1, NULL);
        g_autoptr(tmk_layout) layout = tmk_layout_new(space, (const char *[]){""}, 1, NULL);
        g_autoptr(GBytes) packed = tmk_layout_pack(layout);
        assert_int_equal(scratch_store_add_layout(store, packed), TMK_STORED);
        g_autoptr(tmk_frame) frame = tmk_frame_new(layout);
        frame->ts = ts;
        tmk_frame_set(frame, 0, 0, (tmk_cell){.integer = ts});
        tmk_frame_writer_add(writer, frame);
    }
    return tmk_frame_writer_finish(writer, NULL);
}

static tmk_outcome send_part(scratch_store *store, part what)
{
    uint8_t agent_id[16] = {what.live, (uint8_t)what.file};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.run_id = (uint64_t)what.run;
    origin.host = "h";
    origin.kind = what.live ? TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_AGENT
                            : TELEMARK__V1__ORIGIN_KIND__ORIGIN_KIND_IMPORT;
    int64_t id = 10 * what.sequence + what.live + 2 * what.file;
    g_autoptr(GBytes) frames = encode_frames(store, id, what.live);
    g_autoptr(GBytes) rows = encode_rows(id, what.with_open_span ? TMK_SPAN_OPEN : TMK_SPAN_WHOLE);
    ProtobufCBinaryData timeline = tmk_message_borrow_bytes(rows);
    Telemark__V1__Gap gap = TELEMARK__V1__GAP__INIT;
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = (uint64_t)what.sequence;
    batch.frames = what.empty ? batch.frames : tmk_message_borrow_bytes(frames);
    batch.n_timeline = !what.empty;
    batch.timeline = &timeline;
    batch.n_gaps = what.with_gap;
    batch.gaps = (Telemark__V1__Gap *[]){&gap};
    batch.last = what.last;
    batch.abandon = what.abandon;
    g_autoptr(GBytes) packed = tmk_message_pack(&batch.base);
    return scratch_store_add_batch(store, packed);
}

#define SEND(store, outcome, ...) assert_int_equal(send_part(store, (part){__VA_ARGS__}), outcome)

static void stage(scratch_store *store, int run)
{
    for (int sequence = 1; sequence <= PARTS; sequence++) {
        SEND(store, TMK_STORED, .run = run, .sequence = sequence);
    }
}

static void finish(scratch_store *store, int run, tmk_outcome outcome)
{
    SEND(store, outcome, .run = run, .sequence = PARTS + 1, .empty = true, .last = true);
}

static sql_answer *ask(tmk_engine *engine, const char *sql)
{
    g_autoptr(GError) error = NULL;
    sql_answer *answer = answer_from_engine(engine, sql, &error);
    assert_no_error(error);
    answer_sort(answer);
    return answer;
}

/* Every row of every table that there is, as text. The store's own housekeeping is left out, and
 * so are the functions that need arguments. */
static char *everything(const scratch_store *store)
{
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    g_autoptr(sql_answer) queries = ask(
        engine,
        "SELECT DISTINCT 'SELECT * FROM ' || name FROM schema WHERE kind = 'table'"
        " AND name NOT IN ('schema', 'store', 'retention', 'series', 'span_time', 'span_states',"
        " 'bins', 'critical_path', 'critical_path_stats', 'ancestors', 'descendants', 'why',"
        " 'outliers', 'changes', 'compare', 'tiles', 'tile_history', 'sketch') UNION"
        " SELECT 'SELECT hosts, batches, samples, records, first_ts, last_ts FROM store'"
        " UNION SELECT 'SELECT * FROM series(''' || name || ''', 100)' FROM streams");
    assert_true(answer_rows(queries) >= 15);
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < answer_rows(queries); i++) {
        const char *sql = g_array_index(queries->values, answer_value, i).text;
        g_autoptr(sql_answer) answer = ask(engine, sql);
        g_autofree char *text = answer_to_text(answer);
        g_string_append_printf(all, "%s: %s\n", sql, text);
    }
    return g_string_free(all, FALSE);
}

static void assert_shows(const scratch_store *store, const char *expected)
{
    g_autofree char *actual = everything(store);
    assert_string_equal(actual, expected);
}

static void assert_shows_for_good(scratch_store *store, const char *expected)
{
    assert_shows(store, expected);
    scratch_store_wait(store, 2 * TMK_MINUTE);
    assert_shows(store, expected);
    scratch_store_reopen(store);
    assert_shows(store, expected);
    scratch_store_tidy(store);
    assert_shows(store, expected);
}

static void assert_rows_each(const scratch_store *store, int rows)
{
    static const char *const tables[] = {"spans",
                                         "events",
                                         "entities",
                                         "labels",
                                         "event_classes",
                                         "flows",
                                         "sched",
                                         "threads",
                                         "links WHERE kind = 'retention'",
                                         "samples WHERE name = 'both.n'"};
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    g_autofree char *expected = g_strdup_printf("%d", rows);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *sql = g_strconcat("SELECT count(*) FROM ", tables[i], NULL);
        assert_answer(engine, sql, expected);
    }
}

static void assert_file_holds(const scratch_store *store, const char *sql, const char *expected)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open_v2(store->path, &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    g_autoptr(sql_answer) answer = answer_from_plain(db, sql);
    sqlite3_close(db);
    g_autofree char *text = answer_to_text(answer);
    assert_string_equal(text, expected);
}

static void assert_nothing_is_left(const scratch_store *store)
{
    assert_file_holds(store,
                      "SELECT 1 FROM tmk_frame_chunks UNION SELECT 2 FROM tmk_timeline_chunks"
                      " UNION SELECT 3 FROM tmk_imports UNION SELECT 4 FROM tmk_runs"
                      " UNION SELECT 5 FROM tmk_received UNION SELECT 6 FROM tmk_hosts",
                      "");
}

static void nothing_shows_until_the_last_batch_and_then_all(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *before = everything(store);
    stage(store, 1);
    assert_shows_for_good(store, before);
    SEND(store, TMK_STORED, .run = 1, .sequence = PARTS + 1, .last = true, .with_gap = true);
    assert_rows_each(store, PARTS + 1);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    assert_answer(engine, "SELECT hosts, batches, samples, records, first_ts, last_ts FROM store",
                  "1,4,8,36,10,40");
    assert_answer(engine, "SELECT host, last_seen, (SELECT count(*) FROM gaps) FROM hosts",
                  "'h',NULL,1");
    g_autofree char *after = everything(store);
    assert_shows_for_good(store, after);
    scratch_store_wait(store, TMK_HOUR);
    assert_shows(store, after);
}

static void a_host_with_live_data_shows_only_that_meanwhile(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autoptr(scratch_store) without = scratch_store_new();
    for (int sequence = 1; sequence <= PARTS; sequence++) {
        SEND(store, TMK_STORED, .run = 1, .sequence = sequence);
        SEND(store, TMK_STORED, .run = 9, .sequence = sequence, .live = true);
        SEND(without, TMK_STORED, .run = 9, .sequence = sequence, .live = true);
        scratch_store_wait(store, 2 * TMK_MINUTE);
        scratch_store_wait(without, 2 * TMK_MINUTE);
    }
    g_autofree char *live = everything(without);
    assert_shows_for_good(store, live);
    finish(store, 1, TMK_STORED);
    assert_rows_each(store, 2 * PARTS);

    g_autofree char *both = everything(store);
    SEND(store, TMK_STORED, .run = 2, .sequence = 1, .file = 1);
    SEND(store, TMK_STORED, .run = 2, .sequence = 2, .file = 1, .abandon = true);
    assert_shows_for_good(store, both);
}

static void a_finished_import_is_never_taken_again(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    stage(store, 1);
    SEND(store, TMK_DUPLICATE, .run = 1, .sequence = 1);
    finish(store, 1, TMK_STORED);
    scratch_store_tidy(store);
    scratch_store_reopen(store);
    finish(store, 1, TMK_DUPLICATE);
    SEND(store, TMK_ALREADY_IMPORTED, .run = 2, .sequence = 1, .empty = true);
    SEND(store, TMK_ALREADY_IMPORTED, .run = 1, .sequence = PARTS + 2, .abandon = true);
    scratch_store_wait(store, TMK_HOUR);
    assert_rows_each(store, PARTS);
    SEND(store, TMK_STORED, .run = 3, .sequence = 1, .file = 1, .last = true);
    assert_rows_each(store, PARTS + 1);
}

static void the_last_batch_waits_for_a_missing_part(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *before = everything(store);
    SEND(store, TMK_STORED, .run = 1, .sequence = 1);
    SEND(store, TMK_STORED, .run = 1, .sequence = 3);
    finish(store, 1, TMK_REFUSED);
    assert_shows(store, before);
    SEND(store, TMK_STORED, .run = 1, .sequence = 2);
    finish(store, 1, TMK_STORED);
    assert_rows_each(store, PARTS);
}

static void an_abandoned_import_is_deleted(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *before = everything(store);
    stage(store, 1);
    SEND(store, TMK_STORED, .run = 1, .sequence = PARTS + 2, .abandon = true);
    finish(store, 1, TMK_REFUSED); /* It was overtaken. */
    scratch_store_wait(store, TMK_SECOND);
    assert_nothing_is_left(store);
    finish(store, 1, TMK_REFUSED);
    assert_shows_for_good(store, before);
}

static void a_silent_import_is_deleted_and_cannot_go_on(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    g_autofree char *before = everything(store);
    for (int sequence = 1; sequence < PARTS; sequence++) {
        SEND(store, TMK_STORED, .run = 1, .sequence = sequence);
        scratch_store_wait(store, 9 * TMK_MINUTE);
    }
    assert_file_holds(store, "SELECT batches, abandoned FROM tmk_imports", "2,0");
    scratch_store_wait(store, 2 * TMK_MINUTE);
    assert_nothing_is_left(store);
    SEND(store, TMK_REFUSED, .run = 1, .sequence = PARTS + 1, .last = true);
    assert_shows(store, before);
    stage(store, 2);
    finish(store, 2, TMK_STORED);
    assert_rows_each(store, PARTS);
}

static void a_second_attempt_supersedes_the_first(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    stage(store, 1);
    stage(store, 2);
    finish(store, 1, TMK_REFUSED);
    finish(store, 2, TMK_STORED);
    finish(store, 1, TMK_ALREADY_IMPORTED);
    assert_rows_each(store, PARTS);
    g_autofree char *whole = everything(store);
    assert_shows_for_good(store, whole);
    assert_file_holds(store, "SELECT count(*) FROM tmk_imports", "0");
}

static void an_import_cannot_report_early_or_hold_an_open_span(void **state G_GNUC_UNUSED)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    SEND(store, TMK_REFUSED, .run = 1, .sequence = 1, .with_gap = true);
    SEND(store, TMK_REFUSED, .run = 1, .sequence = 1, .with_open_span = true);
    assert_nothing_is_left(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_shows_until_the_last_batch_and_then_all),
        cmocka_unit_test(a_host_with_live_data_shows_only_that_meanwhile),
        cmocka_unit_test(a_finished_import_is_never_taken_again),
        cmocka_unit_test(the_last_batch_waits_for_a_missing_part),
        cmocka_unit_test(an_abandoned_import_is_deleted),
        cmocka_unit_test(a_silent_import_is_deleted_and_cannot_go_on),
        cmocka_unit_test(a_second_attempt_supersedes_the_first),
        cmocka_unit_test(an_import_cannot_report_early_or_hold_an_open_span),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
