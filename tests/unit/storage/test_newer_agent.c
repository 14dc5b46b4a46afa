/* What a later release may add to a batch, and what becomes of it here. */
#include "tests/unit/unit.h"

#include "schema/column.h"
#include "schema/section.h"
#include "storage/writer.h"
#include "tests/unit/storage/scratch_store.h"

/* Every cell is 7. */
static void put_table(GString *out, size_t rows, size_t columns)
{
    const int64_t values[] = {7, 7, 7};
    tmk_put_varint(out, rows);
    if (rows > 0) {
        tmk_put_varint(out, columns);
    }
    for (size_t i = 0; rows > 0 && i < columns; i++) {
        g_autoptr(GString) column = g_string_new(NULL);
        tmk_column_encode(column, values, rows);
        tmk_section_put(out, column);
    }
}

/* Two threads' names with `more_columns`, and then a table of `more_rows`. */
static GString *newer_block(size_t more_columns, size_t more_rows)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GString) texts = g_string_new_len("a\0b\0c\0d\0e\0f\0g", 14);
    tmk_put_varint(out, 1);
    tmk_section_put(out, texts);
    tmk_put_varint(out, TMK_TIMELINE_TABLES + 1);
    for (int table = 0; table < TMK_TIMELINE_TABLES; table++) {
        put_table(out, table == TMK_THREADS ? 2 : 0,
                  tmk_timeline_shapes[table].column_count + more_columns);
    }
    put_table(out, more_rows, 2);
    return out;
}

static void publish(scratch_store *store, const GString *block)
{
    uint8_t agent_id[16] = {0};
    Telemark__V1__Origin origin = TELEMARK__V1__ORIGIN__INIT;
    origin.agent_id = (ProtobufCBinaryData){sizeof agent_id, agent_id};
    origin.host = "h";
    Telemark__V1__Batch batch = TELEMARK__V1__BATCH__INIT;
    batch.origin = &origin;
    batch.sequence = 1;
    batch.n_timeline = 1;
    batch.timeline = &(ProtobufCBinaryData){block->len, (uint8_t *)block->str};
    g_autoptr(GBytes) known = tmk_message_pack(&batch.base);
    GString *packed =
        g_string_new_len(g_bytes_get_data(known, NULL), (gssize)g_bytes_get_size(known));
    tmk_put_varint(packed, 99 << 3); /* A field of Batch that is yet to come. */
    tmk_put_varint(packed, 1);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(packed);
    assert_int_equal(scratch_store_add_batch(store, bytes), TMK_STORED);
}

static void the_known_part_is_stored_and_unknown_records_are_a_gap(G_GNUC_UNUSED void **state)
{
    static const struct {
        size_t columns, rows;
    } additions[] = {{1, 0}, {0, 3}, {20, 3}};
    g_autoptr(GString) plain = newer_block(0, 0);
    g_autoptr(tmk_timeline) known = tmk_timeline_new();
    assert_true(
        tmk_timeline_decode(known, (uint8_t *)plain->str, plain->len, TMK_ALL_TABLES, NULL));
    g_autoptr(GBytes) expected = tmk_timeline_encode(known);
    ProtobufCBinaryData body = tmk_message_borrow_bytes(expected);

    for (size_t i = 0; i < G_N_ELEMENTS(additions); i++) {
        g_autoptr(scratch_store) store = scratch_store_new();
        g_autoptr(GString) block = newer_block(additions[i].columns, additions[i].rows);
        publish(store, block);
        tmk_db *db = store->writer->db;
        assert_true(
            tmk_db_run(db, "SELECT body = ? FROM tmk_journal", TMK_BLOB(body.data, body.len)));
        assert_int_equal(tmk_db_run(db, "SELECT records FROM store"), 2);
        assert_int_equal(tmk_db_run(db, "SELECT count(*) FROM gaps"), additions[i].rows > 0);
        assert_int_equal(tmk_db_run(db, "SELECT count FROM gaps WHERE reason LIKE '%upgrade%'"),
                         additions[i].rows);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_known_part_is_stored_and_unknown_records_are_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
