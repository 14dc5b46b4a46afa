/* A short life of a store, lived again for each write, sync, truncation and deletion in it, and for
 * each way in which the disk can fail there. */
#include "storage/check.h"
#include "tests/soak/crash/audit.h"
#include "tests/soak/crash/disk.h"
#include "tests/soak/crash/witness.h"
#include "tests/unit/storage/scratch_store.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

enum {
    SHORT_STRIDE = 60,
    SPAN_BYTES = 8,
    FLOOD_SPAN_BYTES = 8000,
    MOST_TRIES = 4 /* Of one step: it meets two faults at most. */
};

/* Of its max_bytes, 4 MiB are the WAL's. */
static const tmk_store_settings settings = {.compact_after_ns = TMK_MINUTE,
                                            .compact_after_bytes = 1 << 20,
                                            .keep_samples_ns = 3 * TMK_HOUR,
                                            .keep_timeline_ns = 3 * TMK_HOUR,
                                            .max_bytes = (4 << 20) + (480 << 10)};

/* p: the agents publish. f: one floods the store past its size. i: a part of an import. a: the
 * importer starts again. m, h: a minute or two hours pass. s: a clean stop. */
static const char story[] = "piaipmiiiphfmphs";

typedef struct {
    char *path;
    tmk_store *writer;
    tmk_store_time now;
    publisher publishers[PUBLISHERS];
    audit_totals totals;
} life;

static witness record;
static int faults, faults_during[CHORES];
static size_t first_operation[CHORES]; /* Of each chore: the short form always tries these. */
static char *folder;
static const char *only_fault; /* The program's argument, if it has one. */

/* In place of the clock that ends a step of upkeep. So each life is the same, and a round of
 * compaction takes several transactions. */
int64_t stepping_clock(void) __asm__("__wrap_tmk_clock_boot_ns");
int64_t stepping_clock(void)
{
    static int64_t now_ns;
    return now_ns += 7 * TMK_MS;
}

static bool add_call(life *self, publisher *from, GArray *outcomes, GError **error)
{
    g_autoptr(GBytes) layout = publisher_layout();
    g_auto(tmk_receipt) receipt = {0};
    if (from->layout_wanted && !tmk_store_add_layout(self->writer, g_bytes_get_data(layout, NULL),
                                                     g_bytes_get_size(layout), &receipt, error)) {
        return false;
    }
    g_autoptr(GPtrArray) batches = publisher_call(from, 3);
    for (guint i = 0; i < batches->len; i++) {
        tmk_receipt_clear(&receipt);
        if (!tmk_store_add_batch(self->writer, g_bytes_get_data(batches->pdata[i], NULL),
                                 g_bytes_get_size(batches->pdata[i]), &receipt, error)) {
            return false;
        }
        g_array_append_val(outcomes, receipt.outcome);
    }
    return true;
}

static bool publish(life *self, publisher *from, GError **error)
{
    do {
        g_autoptr(GArray) outcomes = g_array_new(false, false, sizeof(tmk_outcome));
        if (!tmk_store_begin(self->writer, self->now, error) ||
            !add_call(self, from, outcomes, error) || !tmk_store_commit(self->writer, error)) {
            return false;
        }
        for (guint i = 0; i < outcomes->len; i++) {
            g_autoptr(GError) fault = NULL;
            publisher_settle(from, g_array_index(outcomes, tmk_outcome, i), &fault);
            assert_no_error(fault);
        }
    } while (from->layout_wanted);
    return true;
}

static bool keep_up(life *self, GError **error)
{
    for (bool more = true; more;) {
        if (!tmk_store_upkeep_step(self->writer, self->now, &more, error)) {
            return false;
        }
    }
    return true;
}

static bool try_step(life *self, char step, GError **error)
{
    publisher *all = self->publishers;
    switch (step) {
    case 'p':
        return publish(self, &all[0], error) && publish(self, &all[1], error);
    case 'f':
        return all[2].acknowledged > 0 || publish(self, &all[2], error);
    case 'i':
        return publish(self, &all[PUBLISHERS - 1], error);
    case 'a':
        publisher_restart_import(&all[PUBLISHERS - 1]);
        return true;
    case 's':
        if (!tmk_store_tidy(self->writer, TMK_HOUR, error)) {
            return false;
        }
        g_clear_pointer(&self->writer, tmk_store_close);
        return true;
    default:
        return keep_up(self, error);
    }
}

static bool refuse_fault(const Telemark__V1__CheckStoreResponse *part, G_GNUC_UNUSED void *data,
                         GError **error)
{
    return part->fault == NULL || tmk_fail(error, TMK_DATA_LOSS, "check: %s: %s",
                                           part->fault->piece, part->fault->problem);
}

static bool is_sound(life *self, GError **error)
{
    return audit_store(self->path, self->publishers, &self->totals, error) &&
           tmk_check_store(self->path, false, refuse_fault, NULL, error);
}

/* Only a loss of power ends the writer: after an error, the same one carries on. */
static bool take_step(life *self, char step, GError **error)
{
    int64_t passed_ns = step == 'h' ? 2 * TMK_HOUR : step == 'm' ? TMK_MINUTE : TMK_SECOND;
    self->now.boot_ns += passed_ns;
    self->now.wall_ns += passed_ns;
    g_autoptr(GError) failure = NULL;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        g_clear_error(&failure);
        if (self->writer == NULL) {
            self->writer = tmk_store_open(self->path, &settings, self->now, &failure);
        }
        if (self->writer != NULL && !disk.is_off) {
            if (tries > 0 && !is_sound(self, error)) {
                return false;
            }
            if (try_step(self, step, &failure) && !disk.is_off) {
                return true;
            }
        }
        if (disk.is_off) {
            g_clear_pointer(&self->writer, tmk_store_close);
        }
        disk_recover();
    }
    return tmk_fail(error, TMK_INTERNAL, "the writer does not recover: %s", failure->message);
}

/* At the end the power goes too, so that nothing passes for being in the page cache. */
static bool live(life *self, GError **error)
{
    for (const char *step = story; *step != '\0'; step++) {
        if (!take_step(self, *step, error)) {
            g_prefix_error(error, "step %td: ", step - story);
            return false;
        }
    }
    disk_cut(DISK_TEARS);
    disk_recover();
    return is_sound(self, error);
}

static void life_clear(life *self)
{
    g_clear_pointer(&self->writer, tmk_store_close);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_remove(path);
    }
    g_free(self->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(life, life_clear)

static life begin_life(uint32_t seed)
{
    disk_reset(seed);
    record.doing = 0;
    life self = {.path = g_build_filename(folder, "store.db", NULL),
                 .now = {.wall_ns = PUBLISHER_START_NS, .boot_ns = TMK_HOUR}};
    for (int i = 0; i < PUBLISHERS; i++) {
        self.publishers[i] =
            (publisher){.number = i, .span_bytes = i == 2 ? FLOOD_SPAN_BYTES : SPAN_BYTES};
    }
    return self;
}

/* Half the time the power goes soon afterwards, while the writer recovers. */
static void count_fault(void)
{
    faults++;
    for (int i = 0; i < CHORES; i++) {
        faults_during[i] += (int)(record.doing >> i & 1);
    }
    disk.on_fault = NULL;
    if (g_random_boolean()) {
        disk_plan(DISK_TEARS, g_random_int_range(0, 100));
    }
}

static void note_chores(void)
{
    for (int i = 0; i < CHORES; i++) {
        if (first_operation[i] == 0 && (record.doing >> i & 1)) {
            first_operation[i] = disk.operations->len - 1;
        }
    }
}

static bool is_tried(const char *operations, size_t at, disk_fault fault)
{
    bool starts_chore = false;
    for (int i = 0; i < CHORES; i++) {
        starts_chore |= first_operation[i] == at;
    }
    return (only_fault == NULL || g_str_equal(only_fault, disk_fault_names[fault])) &&
           (starts_chore || disk_is_tried(operations, at, SHORT_STRIDE));
}

static char *list_operations(void)
{
    g_auto(life) calm = begin_life(0);
    g_autoptr(GError) error = NULL;
    disk.on_operation = note_chores;
    live(&calm, &error);
    disk.on_operation = NULL;
    assert_no_error(error);
    assert_in_range(calm.totals.samples_expired, 1, calm.totals.samples - 1);
    assert_in_range(calm.totals.spans_expired, 1, calm.totals.spans - 1);
    return g_strdup(disk.operations->str);
}

static void no_fault_loses_or_doubles_what_was_acknowledged(G_GNUC_UNUSED void **state)
{
    g_autofree char *operations = list_operations();
    int planned = 0;
    for (size_t at = 0; operations[at] != '\0'; at++) {
        for (disk_fault fault = 0; fault < DISK_FAULTS; fault++) {
            if (!is_tried(operations, at, fault)) {
                continue;
            }
            g_auto(life) self = begin_life(g_random_int());
            g_autoptr(GError) error = NULL;
            disk.on_fault = count_fault;
            disk_plan(fault, at);
            planned++;
            if (!live(&self, &error)) {
                fail_msg("%s at operation %zu (%c): %s", disk_fault_names[fault], at,
                         operations[at], error->message);
            }
        }
    }
    print_message("store, %s: %d faults among %zu operations\n",
                  only_fault != NULL ? only_fault : "all kinds", faults, strlen(operations));
    assert_int_equal(faults, planned);
    for (int i = 0; i < CHORES; i++) {
        print_message("  %5d during %s\n", faults_during[i], chore_names[i]);
        assert_int_not_equal(faults_during[i], 0);
    }
}

static void a_disk_that_ignores_syncs_fails_the_test(G_GNUC_UNUSED void **state)
{
    g_autofree char *operations = list_operations();
    g_auto(life) self = begin_life(0);
    g_autoptr(GError) error = NULL;
    disk.ignores_syncs = true;
    disk_plan(DISK_FORGETS, strlen(operations) / 2);
    live(&self, &error);
    disk.ignores_syncs = false;
    assert_non_null(error);
    assert_contains(error->message, "was acknowledged, and is lost");
}

static void the_audit_notices_each_kind_of_harm(G_GNUC_UNUSED void **state)
{
#define DOUBLE(table, which)                                                                       \
    "CREATE TEMP TABLE copy AS SELECT * FROM " table " WHERE " which ";"                           \
    "UPDATE copy SET id = id + 1000; INSERT INTO " table " SELECT * FROM copy"
    static const char *const harms[][2] = {
        {"DELETE FROM tmk_timeline_chunks", "is lost"},
        {"DELETE FROM tmk_frame_chunks WHERE class = 0", "is lost"},
        {"DELETE FROM tmk_frame_chunks WHERE class = 1", "minutes"},
        {DOUBLE("tmk_timeline_chunks", "true"), "is doubled"},
        {DOUBLE("tmk_frame_chunks", "class = 0"), "is doubled"},
        {DOUBLE("tmk_frame_chunks", "class = 1"), "minutes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(harms); i++) {
        g_auto(life) self = begin_life(0);
        g_autoptr(GError) error = NULL;
        assert_true(live(&self, NULL));
        scratch_file_run(self.path, harms[i][0]);
        assert_false(audit_store(self.path, self.publishers, &self.totals, &error));
        assert_contains(error->message, harms[i][1]);
    }
}

int main(int count, char **arguments)
{
    only_fault = count > 1 ? arguments[1] : NULL;
    g_random_set_seed(history_seed());
    witness_start(&record);
    folder = g_dir_make_tmp("tmk-power-XXXXXX", NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_audit_notices_each_kind_of_harm),
        cmocka_unit_test(a_disk_that_ignores_syncs_fails_the_test),
        cmocka_unit_test(no_fault_loses_or_doubles_what_was_acknowledged),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    g_rmdir(folder);
    return failed;
}
