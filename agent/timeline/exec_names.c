#include "agent/timeline/exec_names.h"

#include "agent/timeline/processes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    RING_BYTES = 32 << 10 /* For each CPU: the records of some 250 processes. */
};

struct tmk_exec_names {
    GPtrArray *rings; /* Of struct perf_event_mmap_page. A mapping keeps its event open. */
};

static size_t mapping_bytes(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return page + MAX(page, RING_BYTES);
}

static void unmap(void *ring)
{
    munmap(ring, mapping_bytes());
}

/* A dummy event counts nothing and takes no part of the PMU. Gives an errno, or 0. */
static int add_ring(tmk_exec_names *names, int cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .comm = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
    };
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0) {
        return errno;
    }
    void *ring = mmap(NULL, mapping_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    int cause = ring == MAP_FAILED ? errno : 0;
    if (ring != MAP_FAILED) {
        g_ptr_array_add(names->rings, ring);
    }
    close(event);
    return cause;
}

tmk_exec_names *tmk_exec_names_open(GError **error)
{
    g_autoptr(tmk_exec_names) names = g_new(tmk_exec_names, 1);
    names->rings = g_ptr_array_new_with_free_func(unmap);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        int cause = add_ring(names, cpu);
        if (cause != 0 && cause != ENODEV) { /* That is an offline CPU. */
            g_set_error(error, TMK_ERROR, (int)tmk_code_from_errno(cause),
                        "perf's records of execs are out of reach (%s); run the agent as root or "
                        "with CAP_PERFMON",
                        g_strerror(cause));
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

void tmk_exec_names_close(tmk_exec_names *names)
{
    g_ptr_array_unref(names->rings);
    g_free(names);
}

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *to,
                     size_t size)
{
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    size_t start = position % ring->data_size;
    size_t before_wrap = MIN(size, ring->data_size - start);
    memcpy(to, data + start, before_wrap);
    memcpy((uint8_t *)to + before_wrap, data, size - before_wrap);
}

/* After its header come the pid, the tid, the padded name and the time. */
static tmk_process_event read_record(const struct perf_event_mmap_page *ring, uint64_t position,
                                     size_t size)
{
    tmk_process_event event = {.change = TMK_PROCESS_EXEC_NAME};
    size_t name_offset = sizeof(struct perf_event_header) + 2 * sizeof(uint32_t);
    size_t time_offset = size - sizeof event.ts;
    copy_out(ring, position + sizeof(struct perf_event_header), &event.pid, sizeof event.pid);
    copy_out(ring, position + name_offset, event.name,
             MIN(time_offset - name_offset, sizeof event.name - 1));
    copy_out(ring, position + time_offset, &event.ts, sizeof event.ts);
    return event;
}

void tmk_exec_names_read(tmk_exec_names *names, GArray *events)
{
    for (guint i = 0; i < names->rings->len; i++) {
        struct perf_event_mmap_page *ring = names->rings->pdata[i];
        uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
        struct perf_event_header header;
        for (uint64_t position = ring->data_tail; position < head; position += header.size) {
            copy_out(ring, position, &header, sizeof header);
            if (header.type == PERF_RECORD_COMM &&
                (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
                tmk_process_event event = read_record(ring, position, header.size);
                g_array_append_val(events, event);
            }
        }
        __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    }
}
