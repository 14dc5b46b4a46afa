#include "perf/ring.h"

#include "base/memtrack.h"
#include "base/values.h"
#include "perf/diagnose.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The kernel writes a record before it moves the head, and an interrupt may add another. */
    UNANNOUNCED_BYTES = 8 * TMK_PERF_MAX_RECORD_BYTES,
    MAX_EARLIER_RECORDS = 16
};

static const tmk_memory_owner owner = {.name = "perf rings", .mapped = true};

static struct perf_event_attr describe_event(tmk_perf_ring_settings settings, size_t data_bytes)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
        .write_backward = settings.overwrite,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(data_bytes / 2),
    };
    if (settings.wakings != NULL) {
        attributes.type = PERF_TYPE_TRACEPOINT;
        attributes.config = settings.wakings->waking_id;
        attributes.sample_period = 1;
        attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
        attributes.clockid = CLOCK_MONOTONIC; /* The kernel refuses a tracepoint the boot clock. */
    } else if (settings.switches) {
        attributes.context_switch = 1;
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
        attributes.sample_period = TMK_PERF_HEARTBEAT_NS;
        attributes.sample_type |= PERF_SAMPLE_TID;
    } else {
        attributes.task = attributes.comm = attributes.comm_exec = 1;
    }
    return attributes;
}

static int open_event(unsigned cpu, const struct perf_event_attr *attributes, int leader,
                      GError **error)
{
    static const tmk_perf_kernel kernel = {.root = "/", .calls = &tmk_perf_system_calls};
    int file = kernel.calls->open(kernel.data, attributes, (int)cpu, leader);
    if (file == -ENODEV) {
        g_set_error(error, TMK_ERROR, TMK_OUT_OF_RANGE, "the CPU is offline");
    } else if (file == -EPERM && attributes->type == PERF_TYPE_TRACEPOINT) {
        g_set_error(error, TMK_ERROR, TMK_PERMISSION_DENIED,
                    "a tracepoint's samples need privilege (EPERM); grant CAP_PERFMON, or set the "
                    "sysctl kernel.perf_event_paranoid to -1");
    } else if (file < 0) {
        g_propagate_error(
            error, tmk_perf_diagnose_errno(&kernel, (tmk_perf_target){.cpu = (int)cpu}, -file));
    }
    return file;
}

static void explain_mapping(int number, size_t data_bytes, GError **error)
{
    g_autofree char *size = tmk_print_size((int64_t)data_bytes);
    if (number == EPERM) {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "a ring of %s for each CPU is over the limit on locked memory (EPERM); raise "
                    "`ulimit -l`, LimitMEMLOCK= or the sysctl kernel.perf_event_mlock_kb, or grant "
                    "CAP_IPC_LOCK",
                    size);
    } else {
        g_set_error(error, TMK_ERROR, TMK_RESOURCE_EXHAUSTED,
                    "cannot map a ring of %s: %s; free some memory", size, g_strerror(number));
    }
}

tmk_perf_ring *tmk_perf_ring_open(unsigned cpu, tmk_perf_ring_settings settings, GError **error)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t data_bytes = (size_t)1 << g_bit_storage(MAX(settings.bytes, page_bytes) - 1);
    struct perf_event_attr attributes = describe_event(settings, data_bytes);
    int file = open_event(cpu, &attributes, -1, error);
    if (file < 0) {
        return NULL;
    }
    /* The kernel overwrites a ring whose reader cannot move the tail. */
    int protection = settings.overwrite ? PROT_READ : PROT_READ | PROT_WRITE;
    void *page = mmap(NULL, page_bytes + data_bytes, protection, MAP_SHARED, file, 0);
    if (page == MAP_FAILED) {
        explain_mapping(errno, data_bytes, error);
        close(file);
        return NULL;
    }
    if (!settings.keep_file) { /* The mapping keeps the event open. */
        close(file);
        file = -1;
    }
    tmk_perf_ring *ring = g_new(tmk_perf_ring, 1);
    *ring = (tmk_perf_ring){.page = page,
                            .mapped_bytes = page_bytes + data_bytes,
                            .file = file,
                            .cpu = cpu,
                            .overwrite = settings.overwrite};
    if (settings.wakings != NULL) {
        ring->detail = *settings.wakings;
        ring->detail.stacks = NULL;
    }
    tmk_memtrack_take(&owner, ring->mapped_bytes);
    return ring;
}

/* Events that share a ring must agree on its clock and direction. */
static struct perf_event_attr describe_sampler(const tmk_perf_ring *ring, uint64_t config,
                                               uint64_t period)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
        .write_backward = ring->overwrite,
    };
}

static void close_detail(tmk_perf_ring *ring)
{
    while (ring->detail_file_count > 0) {
        close(ring->detail_files[--ring->detail_file_count]);
    }
}

/* The group is whole before it writes, so that its samples all have one shape. */
static bool add_group(tmk_perf_ring *ring, const struct perf_event_attr *events, GError **error)
{
    for (unsigned i = 0; i < TMK_PERF_DETAIL_FILES; i++) {
        int file = open_event(ring->cpu, &events[i], i > 0 ? ring->detail_files[0] : -1, error);
        if (file < 0) {
            return false;
        }
        ring->detail_files[ring->detail_file_count++] = file;
    }
    for (unsigned i = 0; i < TMK_PERF_DETAIL_FILES; i++) {
        if (ioctl(ring->detail_files[i], PERF_EVENT_IOC_SET_OUTPUT, ring->file) != 0) {
            return tmk_fail(error, TMK_FAILED_PRECONDITION, "the kernel will not share a ring: %s",
                            g_strerror(errno));
        }
    }
    return true;
}

bool tmk_perf_ring_add_detail(tmk_perf_ring *ring, tmk_stacks *stacks, GError **error)
{
    struct perf_event_attr events[TMK_PERF_DETAIL_FILES] = {
        describe_sampler(ring, PERF_COUNT_SW_CONTEXT_SWITCHES, 1),
        describe_sampler(ring, PERF_COUNT_SW_PAGE_FAULTS, TMK_PERF_FAULTS_PER_RECORD),
    };
    events[0].read_format = PERF_FORMAT_GROUP;
    if (stacks != NULL) {
        events[0].sample_type |= PERF_SAMPLE_CALLCHAIN;
        events[0].exclude_callchain_user = 1;
        events[0].sample_max_stack = TMK_PERF_MAX_FRAMES;
    }
    if (!add_group(ring, events, error)) {
        close_detail(ring);
        return false;
    }
    ring->detail.stacks = stacks;
    return true;
}

void tmk_perf_ring_close(tmk_perf_ring *ring)
{
    close_detail(ring);
    munmap(ring->page, ring->mapped_bytes);
    tmk_memtrack_give_back(&owner, ring->mapped_bytes);
    if (ring->file >= 0) {
        close(ring->file);
    }
    g_free(ring);
}

static uint64_t read_head(const tmk_perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static uint64_t room_for_a_stack(const tmk_perf_ring *ring)
{
    return ring->detail.stacks != NULL ? TMK_PERF_MAX_STACK_BYTES : 0;
}

static void copy_out(const tmk_perf_ring *ring, uint64_t position, void *to, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
    size_t start = position & (ring->page->data_size - 1);
    size_t before_wrap = MIN(size, ring->page->data_size - start);
    memcpy(to, data + start, before_wrap);
    memcpy((uint8_t *)to + before_wrap, data, size - before_wrap);
}

/* What to add to the ring's times: for wake-ups, how long the host has been suspended. */
static int64_t clock_offset_ns(const tmk_perf_ring *ring)
{
    int64_t least_ns = ring->detail.waking_id != 0 ? INT64_MAX : 0;
    for (int tries = 0; ring->detail.waking_id != 0 && tries < 3; tries++) {
        struct timespec awake;
        clock_gettime(CLOCK_MONOTONIC, &awake);
        int64_t offset_ns = tmk_clock_boot_ns() - awake.tv_sec * TMK_SECOND - awake.tv_nsec;
        least_ns = MIN(least_ns, offset_ns);
    }
    return least_ns;
}

/* Gives the record's size, which is at least its header's. */
static size_t read_record(const tmk_perf_ring *ring, const tmk_perf_detail *detail,
                          uint64_t position, int64_t offset_ns, tmk_perf_record *record,
                          bool *known)
{
    struct perf_event_header header;
    uint8_t bytes[TMK_PERF_MAX_RECORD_BYTES + TMK_PERF_MAX_STACK_BYTES];
    copy_out(ring, position, &header, sizeof header);
    copy_out(ring, position, bytes, MIN(header.size, sizeof bytes));
    *known =
        header.size <= sizeof bytes && tmk_perf_record_decode(bytes, header.size, detail, record);
    if (*known) {
        record->ts += offset_ns;
    }
    return MAX(header.size, sizeof header);
}

/* Gives the position after them. */
static uint64_t read_forwards(const tmk_perf_ring *ring, const tmk_perf_detail *detail,
                              int64_t until_ns, GArray *records)
{
    int64_t offset_ns = clock_offset_ns(ring);
    uint64_t head = read_head(ring);
    uint64_t tail = ring->page->data_tail;
    bool full = ring->page->data_size - (head - tail) <=
                UINT64_C(2) * TMK_PERF_MAX_RECORD_BYTES + room_for_a_stack(ring);
    while (tail < head) {
        tmk_perf_record record;
        bool known;
        size_t size = read_record(ring, detail, tail, offset_ns, &record, &known);
        if (known && record.ts > until_ns) {
            break;
        }
        if (known) {
            g_array_append_val(records, record);
        }
        tail += size;
    }
    if (full && tail >= head) {
        tmk_perf_record loss = {.kind = TMK_PERF_LOST, .ts = until_ns};
        g_array_append_val(records, loss);
    }
    return tail;
}

void tmk_perf_ring_take(tmk_perf_ring *ring, int64_t until_ns, GArray *records)
{
    __atomic_store_n(&ring->page->data_tail, read_forwards(ring, &ring->detail, until_ns, records),
                     __ATOMIC_RELEASE);
}

void tmk_perf_ring_peek(const tmk_perf_ring *ring, int64_t until_ns, GArray *records)
{
    read_forwards(ring, &(tmk_perf_detail){0}, until_ns, records);
}

static void reverse_from(GArray *records, guint first)
{
    tmk_perf_record *all = (void *)records->data;
    for (guint low = first, high = records->len; low + 1 < high; low++, high--) {
        tmk_perf_record kept = all[low];
        all[low] = all[high - 1];
        all[high - 1] = kept;
    }
}

/* The head falls from 0, so the newest record is at the head and older ones follow it. Pausing the
 * ring would lose records: each is checked instead, once it is read, to be out of the writer's
 * reach still. */
bool tmk_perf_ring_recall(const tmk_perf_ring *ring, int64_t since_ns, GArray *records)
{
    int64_t offset_ns = clock_offset_ns(ring);
    guint first = records->len;
    bool intact = true;
    bool done = false;
    unsigned earlier = 0;
    for (uint64_t position = read_head(ring); position != 0 && intact && !done;) {
        tmk_perf_record record;
        bool known;
        position += read_record(ring, &ring->detail, position, offset_ns, &record, &known);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        intact = position - read_head(ring) + UNANNOUNCED_BYTES + room_for_a_stack(ring) <=
                 ring->page->data_size;
        if (intact && known) {
            g_array_append_val(records, record);
            earlier += record.ts < since_ns;
            done =
                earlier > 0 && (ring->detail_file_count == 0 || earlier == MAX_EARLIER_RECORDS ||
                                record.kind == TMK_PERF_LEAVING || record.kind == TMK_PERF_FAULTED);
        }
    }
    reverse_from(records, first);
    return intact || earlier > 0;
}

/* The event counts its CPU's time, so it is alive if two readings differ. */
bool tmk_perf_ring_is_alive(tmk_perf_ring *ring)
{
    uint64_t previous_head = ring->checked_head;
    ring->checked_head = read_head(ring);
    if (ring->checked_head != previous_head) {
        return true;
    }
    uint64_t before_ns = 0;
    uint64_t after_ns = 0;
    bool was_read = read(ring->file, &before_ns, sizeof before_ns) > 0;
    g_usleep(1); /* Longer than a tick of any fine clock. */
    return was_read && read(ring->file, &after_ns, sizeof after_ns) > 0 && after_ns != before_ns;
}
