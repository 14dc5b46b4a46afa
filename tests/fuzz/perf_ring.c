/* A ring of the kernel's records, read in both ways, and the slices that are made of them. */
#include "tests/fuzz/fuzz.h"

#include "agent/timeline/sched_slicer.h"
#include "perf/ring.h"

enum {
    RING_BYTES = 4096
};

static void start(void)
{
    const uint32_t types[] = {PERF_RECORD_SWITCH_CPU_WIDE,
                              PERF_RECORD_SWITCH_CPU_WIDE,
                              PERF_RECORD_SAMPLE,
                              PERF_RECORD_LOST,
                              PERF_RECORD_COMM,
                              PERF_RECORD_FORK};
    struct {
        struct perf_event_header header;
        tmk_perf_thread threads[2];
        int64_t ts;
    } records[G_N_ELEMENTS(types)];
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        records[i] =
            (typeof(*records)){{types[i], i % 2 ? PERF_RECORD_MISC_SWITCH_OUT : 0, sizeof *records},
                               {{1, 2}, {3, 4}},
                               10 * (int64_t)(i + 1)};
    }
    fuzz_seed_after(5, records, sizeof records);
}

static void check_slice(void *latest_end, const tmk_slice *slice)
{
    g_assert(slice->time.start_ns >= *(int64_t *)latest_end &&
             slice->time.end_ns >= slice->time.start_ns);
    *(int64_t *)latest_end = slice->time.end_ns;
}

static void ignore_loss(G_GNUC_UNUSED void *data, G_GNUC_UNUSED tmk_window time)
{
}

static void run(const uint8_t *data, size_t size)
{
    uint64_t tail = RING_BYTES - UINT64_C(8) * fuzz_take_byte(&data, &size);
    size = MIN(size, RING_BYTES);
    g_autofree struct perf_event_mmap_page *page = g_malloc0(sizeof *page + RING_BYTES);
    *page = (struct perf_event_mmap_page){.data_head = tail + size,
                                          .data_tail = tail,
                                          .data_offset = sizeof *page,
                                          .data_size = RING_BYTES};
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)(page + 1))[(tail + i) % RING_BYTES] = data[i];
    }
    tmk_perf_ring ring = {.page = page, .file = -1, .detail.woken_offset = 24};
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(tmk_perf_record));
    tmk_perf_ring_take(&ring, 1000 * TMK_SECOND, records);
    int64_t latest_end = 0;
    tmk_slicer_feed(&(tmk_slicer){0}, records,
                    &(tmk_slice_sink){check_slice, ignore_loss, &latest_end, NULL});

    page->data_head = tail - 2 * (uint64_t)RING_BYTES;
    (void)tmk_perf_ring_recall(&ring, 0, records);
}

const fuzz_target fuzz_perf_ring = {.name = "perf_ring", .start = start, .run = run};
