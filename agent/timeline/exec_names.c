#include "agent/timeline/exec_names.h"

#include "agent/timeline/processes.h"
#include "perf/ring.h"

#include <unistd.h>

enum {
    RING_BYTES = 32 << 10 /* For each CPU: the records of some 250 processes. */
};

struct tmk_exec_names {
    GPtrArray *rings;
    GArray *records;
};

tmk_exec_names *tmk_exec_names_open(GError **error)
{
    g_autoptr(tmk_exec_names) names = g_new(tmk_exec_names, 1);
    names->rings = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_perf_ring_close);
    names->records = g_array_new(false, false, sizeof(tmk_perf_record));
    for (unsigned cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        g_autoptr(GError) cause = NULL;
        tmk_perf_ring *ring =
            tmk_perf_ring_open(cpu, (tmk_perf_ring_settings){.bytes = RING_BYTES}, &cause);
        if (ring != NULL) {
            g_ptr_array_add(names->rings, ring);
        } else if (tmk_error_code(cause) != TMK_OUT_OF_RANGE) {
            g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                       "perf's records of execs are out of reach: ");
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

void tmk_exec_names_close(tmk_exec_names *names)
{
    g_ptr_array_unref(names->rings);
    g_array_unref(names->records);
    g_free(names);
}

void tmk_exec_names_read(tmk_exec_names *names, GArray *events)
{
    g_array_set_size(names->records, 0);
    for (guint i = 0; i < names->rings->len; i++) {
        tmk_perf_ring_take(names->rings->pdata[i], INT64_MAX, names->records);
    }
    for (guint i = 0; i < names->records->len; i++) {
        const tmk_perf_record *record = &g_array_index(names->records, tmk_perf_record, i);
        if (record->kind == TMK_PERF_EXEC) {
            tmk_process_event event = {
                .change = TMK_PROCESS_EXEC_NAME, .ts = record->ts, .pid = record->thread.pid};
            g_strlcpy(event.name, record->name, sizeof event.name);
            g_array_append_val(events, event);
        }
    }
}
