/* Rings that the test writes as the kernel would. */
#include "perf/ring.h"
#include "tests/unit/unit.h"

#include <sys/ioctl.h>

enum {
    RING_BYTES = 4096
};

typedef struct {
    struct perf_event_mmap_page page;
    uint8_t data[RING_BYTES];
    tmk_perf_ring ring;
    GArray *records;
    bool backward;
} made_up;

static int set_up(void **state)
{
    made_up *self = *state = g_new0(made_up, 1);
    self->page.data_offset = offsetof(made_up, data);
    self->page.data_size = RING_BYTES;
    self->ring.page = &self->page;
    self->records = g_array_new(false, false, sizeof(tmk_perf_record));
    return 0;
}

static int tear_down(void **state)
{
    g_array_unref(((made_up *)*state)->records);
    g_free(*state);
    return 0;
}

/* False if a forward ring has no room. */
static bool put(made_up *self, uint32_t type, uint16_t misc, const void *body, size_t body_size,
                int64_t ts)
{
    struct perf_event_header header = {type, misc, (uint16_t)(16 + body_size)};
    uint8_t bytes[256];
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + 8, body, body_size);
    memcpy(bytes + 8 + body_size, &ts, sizeof ts);
    uint64_t head = self->page.data_head;
    if (!self->backward && head + header.size - self->page.data_tail >= RING_BYTES) {
        return false;
    }
    uint64_t start = self->backward ? head - header.size : head;
    for (size_t i = 0; i < header.size; i++) {
        self->data[(start + i) % RING_BYTES] = bytes[i];
    }
    self->page.data_head = self->backward ? start : head + header.size;
    return true;
}

/* Every third is a heartbeat, which is shorter, so that records straddle the ring's end. */
static bool put_numbered(made_up *self, int32_t number)
{
    int32_t ids[] = {7, number + 1, 7, number};
    return number % 3 == 0 ? put(self, PERF_RECORD_SAMPLE, 0, &ids[2], 8, number)
                           : put(self, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT,
                                 ids, 16, number);
}

static const tmk_perf_record *record_at(const made_up *self, guint index)
{
    assert_true(index < self->records->len);
    return &g_array_index(self->records, tmk_perf_record, index);
}

static void assert_numbered(const made_up *self, int32_t first, int32_t last)
{
    assert_int_equal(self->records->len, last - first + 1);
    for (int32_t number = first; number <= last; number++) {
        const tmk_perf_record *record = record_at(self, (guint)(number - first));
        assert_int_equal(record->ts, number);
        assert_int_equal(record->thread.tid, number);
        assert_int_equal(record->kind, number % 3 == 0 ? TMK_PERF_HEARTBEAT : TMK_PERF_SWITCH_OUT);
    }
}

static void records_come_out_whole_across_the_wrap(void **state)
{
    made_up *self = *state;
    for (int32_t number = 1; number <= 5000; number++) {
        assert_true(put_numbered(self, number));
        if (number % 50 == 0) {
            tmk_perf_ring_take(&self->ring, INT64_MAX, self->records);
        }
    }
    assert_numbered(self, 1, 5000);
}

static void later_records_wait_for_the_next_take(void **state)
{
    made_up *self = *state;
    for (int32_t number = 1; number <= 10; number++) {
        put_numbered(self, number);
    }
    tmk_perf_ring_take(&self->ring, 6, self->records);
    assert_numbered(self, 1, 6);
    tmk_perf_ring_take(&self->ring, 99, self->records);
    assert_numbered(self, 1, 10);
}

static void a_full_ring_reports_a_loss_before_the_kernel_does(void **state)
{
    made_up *self = *state;
    int32_t count = 0;
    while (put_numbered(self, count + 1)) {
        count++;
    }
    tmk_perf_ring_take(&self->ring, 9999, self->records);
    assert_int_equal(record_at(self, (guint)count)->kind, TMK_PERF_LOST);
    assert_int_equal(record_at(self, (guint)count)->ts, 9999);
    g_array_set_size(self->records, (guint)count);
    assert_numbered(self, 1, count);
}

static void each_kind_is_decoded_and_others_are_passed_over(void **state)
{
    made_up *self = *state;
    struct {
        int32_t pid, tid;
        char name[16];
    } comm = {5, 6, "fifteen-letters"};
    const uint8_t filler[200] = {0};
    put(self, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &comm, sizeof comm, 1);
    put(self, PERF_RECORD_MMAP, 0, filler, sizeof filler, 2);
    strcpy(comm.name, "seven77");
    put(self, PERF_RECORD_COMM, 0, &comm, 16, INT64_MAX - 1);
    put(self, PERF_RECORD_FORK, 0, (int32_t[]){10, 20, 11, 21, 0, 0}, 24, 4);
    put(self, PERF_RECORD_SWITCH_CPU_WIDE,
        PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, (int32_t[]){1, 2, 3, 4},
        16, 5);
    put(self, PERF_RECORD_LOST, 0, filler, 24, 6);
    tmk_perf_ring_take(&self->ring, INT64_MAX, self->records);

    assert_int_equal(self->records->len, 5);
    assert_int_equal(record_at(self, 0)->kind, TMK_PERF_EXEC);
    assert_string_equal(record_at(self, 0)->name, "fifteen-letters");
    assert_int_equal(record_at(self, 1)->kind, TMK_PERF_RENAME);
    assert_string_equal(record_at(self, 1)->name, "seven77");
    assert_int_equal(record_at(self, 2)->thread.tid, 11);
    assert_int_equal(record_at(self, 2)->other.tid, 21);
    assert_true(record_at(self, 3)->preempted);
    assert_int_equal(record_at(self, 3)->thread.tid, 4);
    assert_int_equal(record_at(self, 3)->other.tid, 2);
    assert_int_equal(record_at(self, 4)->kind, TMK_PERF_LOST);
}

static void recall_gives_all_that_a_young_ring_has(void **state)
{
    made_up *self = *state;
    self->backward = true;
    assert_true(tmk_perf_ring_recall(&self->ring, 0, self->records));
    for (int32_t number = 1; number <= 20; number++) {
        put_numbered(self, number);
    }
    assert_true(tmk_perf_ring_recall(&self->ring, 0, self->records));
    assert_numbered(self, 1, 20);
}

static void recall_gives_the_newest_of_an_overwritten_ring(void **state)
{
    made_up *self = *state;
    self->backward = true;
    for (int32_t number = 1; number <= 1000; number++) {
        put_numbered(self, number);
        if (number < 200) {
            continue;
        }
        g_array_set_size(self->records, 0);
        assert_true(tmk_perf_ring_recall(&self->ring, number - 50, self->records));
        assert_numbered(self, number - 51, number);

        g_array_set_size(self->records, 0);
        assert_false(tmk_perf_ring_recall(&self->ring, 0, self->records));
        assert_in_range(self->records->len, 100, 140);
        assert_numbered(self, number + 1 - (int32_t)self->records->len, number);
    }
}

/* Hotplug turns an event off, as the ioctl does. */
static void an_event_that_was_turned_off_is_found_dead(G_GNUC_UNUSED void **state)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_perf_ring) ring = tmk_perf_ring_open(
        0, (tmk_perf_ring_settings){.switches = true, .keep_file = true, .bytes = 5000}, &error);
    if (ring == NULL) {
        print_message("skipped for lack of privilege: %s\n", error->message);
        g_clear_error(&error);
        skip();
    }
    assert_true(ring->page->data_size >= 8192);
    for (int i = 0; i < 20; i++) {
        assert_true(tmk_perf_ring_is_alive(ring));
    }
    assert_int_equal(ioctl(ring->file, PERF_EVENT_IOC_DISABLE, 0), 0);
    tmk_perf_ring_is_alive(ring);
    assert_false(tmk_perf_ring_is_alive(ring));
}

#define ring_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ring_test(records_come_out_whole_across_the_wrap),
        ring_test(later_records_wait_for_the_next_take),
        ring_test(a_full_ring_reports_a_loss_before_the_kernel_does),
        ring_test(each_kind_is_decoded_and_others_are_passed_over),
        ring_test(recall_gives_all_that_a_young_ring_has),
        ring_test(recall_gives_the_newest_of_an_overwritten_ring),
        cmocka_unit_test(an_event_that_was_turned_off_is_found_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
