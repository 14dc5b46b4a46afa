/* A check passes whatever the writer leaves, and finds each kind of damage. */
#include "tests/unit/unit.h"

#include "storage/backup.h"
#include "storage/check.h"
#include "tests/unit/storage/scratch_store.h"

#include <glib/gstdio.h>

enum {
    TICKS = 300
};

#define SPOIL(column) " SET " column " = " SCRATCH_SPOILED(column)

static bool list_fault(const Telemark__V1__CheckStoreResponse *part, void *list,
                       G_GNUC_UNUSED GError **error)
{
    const Telemark__V1__Fault *fault = part->fault;
    if (fault != NULL) {
        g_string_append_printf(list, "%s%s%s%s: %s\n", fault->piece, *fault->host ? " +host" : "",
                               *fault->space ? " +space" : "", fault->timed ? " +time" : "",
                               fault->problem);
    }
    return true;
}

static char *faults_of(const char *path)
{
    g_autoptr(GError) error = NULL;
    GString *list = g_string_new(NULL);
    tmk_check_store(path, false, list_fault, list, &error);
    assert_no_error(error);
    return g_string_free(list, FALSE);
}

static bool gather(const Telemark__V1__BackupResponse *part, void *data,
                   G_GNUC_UNUSED GError **error)
{
    GString *file = data;
    g_string_set_size(file, MAX(file->len, part->offset + part->data.len));
    memcpy(file->str + part->offset, part->data.data, part->data.len);
    return true;
}

static GString *backup_of(const scratch_store *store)
{
    g_autoptr(GError) error = NULL;
    GString *file = g_string_new(NULL);
    tmk_backup_store(store->path, gather, file, &error);
    assert_no_error(error);
    return file;
}

static char *faults_of_copy(const scratch_store *store, const GString *file, const char *sql)
{
    g_autofree char *path = g_build_filename(store->folder, "copy.db", NULL);
    assert_true(g_file_set_contents_full(path, file->str, (gssize)file->len,
                                         G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    scratch_file_run(path, sql);
    char *faults = faults_of(path);
    assert_int_equal(g_unlink(path), 0);
    return faults;
}

static void a_store_and_its_backup_pass_however_it_lived(G_GNUC_UNUSED void **state)
{
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    for (store_life life = 0; life < LIVES; life++) {
        g_autoptr(scratch_store) store = scratch_store_live(history, life);
        g_autofree char *faults = faults_of(store->path);
        assert_string_equal(faults, "");
        g_autoptr(GString) file = backup_of(store);
        g_autofree char *copied = faults_of_copy(store, file, "");
        assert_string_equal(copied, "");
    }
}

static void each_kind_of_damage_is_found(G_GNUC_UNUSED void **state)
{
    static const struct {
        store_life life;
        const char *sql, *fault;
    } cases[] = {
        {LIFE_ROLLED, "UPDATE tmk_frame_chunks" SPOIL("body") " WHERE class = 0",
         "frame chunk +host +space +time: it fails its checksum"},
        {LIFE_ROLLED, "UPDATE tmk_frame_chunks" SPOIL("body") " WHERE class = 1",
         "roll-up chunk +host +space +time: it fails its checksum"},
        {LIFE_ROLLED, "UPDATE tmk_frame_chunks SET max_ts = max_ts - 1", "does not describe"},
        {LIFE_ROLLED, "DELETE FROM tmk_host_spaces", "does not describe"},
        {LIFE_ROLLED, "UPDATE tmk_timeline_chunks" SPOIL("body"),
         "timeline chunk +host +time: it fails its checksum"},
        {LIFE_ROLLED, "UPDATE tmk_timeline_chunks" SPOIL("parts"), "it fails its checksum"},
        {LIFE_ROLLED, "UPDATE tmk_timeline_chunks" SPOIL("summary"), "its summary is damaged"},
        {LIFE_ROLLED, "UPDATE tmk_timeline_chunks SET min_ts = max_ts", "does not describe"},
        {LIFE_ROLLED, "UPDATE tmk_spaces" SPOIL("body"), "space +space: it fails"},
        {LIFE_ROLLED, "DELETE FROM tmk_streams", "space +space: its row"},
        {LIFE_ROLLED, "UPDATE tmk_layouts SET tiles = x'7a00'", "layout +space: it fails"},
        {LIFE_ROLLED, "UPDATE tmk_kept SET bytes = bytes + 1 WHERE id = 1", "bytes of rollups"},
        {LIFE_ROLLED, "INSERT INTO tmk_state SELECT * FROM tmk_state", "has 2 rows"},
        {LIFE_ROLLED, "UPDATE tmk_timeline_chunks SET host = 99", "unknown host 99"},
        {LIFE_ROLLED, "INSERT INTO tmk_received(run, first, last) VALUES(1, 0, 1 << 40)",
         "ranges that overlap"},
        {LIFE_ROLLED,
         "PRAGMA writable_schema = ON; UPDATE sqlite_schema"
         " SET sql = 'CREATE INDEX tmk_layouts_by_use ON tmk_layouts(hash)'"
         " WHERE name = 'tmk_layouts_by_use'",
         "missing from index tmk_layouts_by_use"},
        {LIFE_JOURNALED, "UPDATE tmk_journal" SPOIL("body") " WHERE kind = 0",
         "journal entry +host +time: it fails"},
        {LIFE_JOURNALED, "UPDATE tmk_journal" SPOIL("summary") " WHERE kind = 1", "its summary"},
        {LIFE_JOURNALED, "DELETE FROM tmk_layouts", "a layout that it needs"},
        {LIFE_JOURNALED, "DELETE FROM tmk_slabs", "bookkeeping +host: the journal has entries"},
        {LIFE_JOURNALED, "DELETE FROM tmk_journal WHERE id = 2", "the journal is counted"},
        {LIFE_JOURNALED, "UPDATE tmk_received SET last = first", "the ledger lacks a batch"},
    };
    g_autoptr(fleet_history) history = history_new(history_seed(), TICKS);
    for (size_t i = 0; i < G_N_ELEMENTS(cases);) {
        store_life life = cases[i].life;
        g_autoptr(scratch_store) store = scratch_store_live(history, life);
        g_autoptr(GString) file = backup_of(store);
        for (; i < G_N_ELEMENTS(cases) && cases[i].life == life; i++) {
            g_autofree char *faults = faults_of_copy(store, file, cases[i].sql);
            assert_contains(faults, cases[i].fault);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_and_its_backup_pass_however_it_lived),
        cmocka_unit_test(each_kind_of_damage_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
