/* The threads of a trace and their names. A pid or tid that is not an integer gets a number, and
 * its text becomes the name. */
#include "query/formats/chrome_args.h"
#include "query/formats/chrome_number.h"
#include "query/formats/chrome_trace.h"

#include <string.h>

enum {
    FIRST_MADE_NUMBER = 2000000000, /* Above any pid of Linux, and still an int32. */
    MADE_NUMBERS = 1 << 20,
    ENTRY_BYTES = 128, /* Roughly, for each entry of a table here. */
};

typedef struct {
    int64_t file_pid, file_tid; /* The key. An exported file may have other numbers for the rows. */
    tmk_chrome_thread thread;
    char *name;         /* Or NULL. */
    char *process_name; /* Only where the tid is 0. */
} known_thread;

struct tmk_chrome_threads {
    GHashTable *by_numbers;
    GPtrArray *by_lane;
    known_thread *latest;
    GHashTable *numbers; /* From a text to its number, which is among the made ones. */
    GHashTable *taken;   /* The set of those numbers. */
    int next_made;
};

static guint hash_thread(const void *key)
{
    const known_thread *known = key;
    return (guint)(((uint64_t)known->file_pid * 1000003 + (uint64_t)known->file_tid) *
                       0x9e3779b97f4a7c15 >>
                   32);
}

static gboolean is_same_thread(const void *one, const void *other)
{
    const known_thread *a = one;
    const known_thread *b = other;
    return a->file_pid == b->file_pid && a->file_tid == b->file_tid;
}

static void free_thread(void *data)
{
    known_thread *known = data;
    g_free(known->name);
    g_free(known->process_name);
    g_free(known);
}

tmk_chrome_threads *tmk_chrome_threads_new(void)
{
    tmk_chrome_threads *threads = g_new(tmk_chrome_threads, 1);
    *threads = (tmk_chrome_threads){
        .by_numbers = g_hash_table_new(hash_thread, is_same_thread),
        .by_lane = g_ptr_array_new_with_free_func(free_thread),
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .taken = g_hash_table_new(NULL, NULL),
        .next_made = FIRST_MADE_NUMBER,
    };
    return threads;
}

void tmk_chrome_threads_free(tmk_chrome_threads *threads)
{
    g_hash_table_unref(threads->by_numbers);
    g_ptr_array_unref(threads->by_lane);
    g_hash_table_unref(threads->numbers);
    g_hash_table_unref(threads->taken);
    g_free(threads);
}

/* A file's own number among the made ones is kept, unless a text has been given it already. */
static bool read_number(tmk_chrome_trace *trace, tmk_chrome_text text, int64_t *number,
                        bool *is_text, GError **error)
{
    *number = 0;
    *is_text = text.size > 0 && tmk_chrome_number(text.text, 0, number) != TMK_NUMBER_EXACT;
    if (!*is_text && (*number < FIRST_MADE_NUMBER || *number >= FIRST_MADE_NUMBER + MADE_NUMBERS)) {
        return true;
    }
    tmk_chrome_threads *threads = trace->threads;
    int made = GPOINTER_TO_INT(g_hash_table_lookup(threads->numbers, text.text));
    if (made == 0) {
        if (!tmk_chrome_hold(trace, ENTRY_BYTES + text.size, "threads", error)) {
            return false;
        }
        made = *is_text ? threads->next_made++ : (int)*number;
        while (!g_hash_table_add(threads->taken, GINT_TO_POINTER(made))) {
            made = threads->next_made++;
        }
        g_hash_table_insert(threads->numbers, g_strdup(text.text), GINT_TO_POINTER(made));
    }
    *number = made;
    return true;
}

static known_thread *find_or_add(tmk_chrome_trace *trace, int64_t pid, int64_t tid, GError **error)
{
    tmk_chrome_threads *threads = trace->threads;
    known_thread wanted = {.file_pid = pid, .file_tid = tid};
    if (threads->latest == NULL || !is_same_thread(threads->latest, &wanted)) {
        threads->latest = g_hash_table_lookup(threads->by_numbers, &wanted);
    }
    if (threads->latest == NULL && tmk_chrome_hold(trace, ENTRY_BYTES, "threads", error)) {
        wanted.thread = (tmk_chrome_thread){.pid = pid, .tid = tid, .lane = threads->by_lane->len};
        threads->latest = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(threads->by_numbers, threads->latest);
        g_ptr_array_add(threads->by_lane, threads->latest);
    }
    return threads->latest;
}

static bool set_name(tmk_chrome_trace *trace, char **name, const char *text, GError **error)
{
    trace->held_bytes -= *name != NULL ? strlen(*name) : 0;
    g_free(*name);
    *name = g_strdup(text);
    return tmk_chrome_hold(trace, strlen(text), "names of threads", error);
}

static bool name_process(tmk_chrome_trace *trace, const known_thread *member, const char *name,
                         bool replace, GError **error)
{
    known_thread *process = find_or_add(trace, member->file_pid, 0, error);
    if (process == NULL) {
        return false;
    }
    process->thread.pid = member->thread.pid;
    return (process->process_name != NULL && !replace) ||
           set_name(trace, &process->process_name, name, error);
}

static known_thread *find_thread(tmk_chrome_trace *trace, const tmk_chrome_text *fields,
                                 GError **error)
{
    int64_t pid, tid;
    bool pid_is_text, tid_is_text;
    if (!read_number(trace, fields[TMK_CHROME_PID], &pid, &pid_is_text, error) ||
        !read_number(trace, fields[TMK_CHROME_TID], &tid, &tid_is_text, error)) {
        return NULL;
    }
    known_thread *known = find_or_add(trace, pid, tid, error);
    if (known == NULL) {
        return NULL;
    }
    if (tid_is_text && known->name == NULL &&
        !set_name(trace, &known->name, fields[TMK_CHROME_TID].text, error)) {
        return NULL;
    }
    if (pid_is_text && !name_process(trace, known, fields[TMK_CHROME_PID].text, false, error)) {
        return NULL;
    }
    return known;
}

static void restore_numbers(const tmk_chrome_event *event, tmk_chrome_thread *thread)
{
    if (event->present & (1U << TMK_CHROME_OWN_PID | 1U << TMK_CHROME_OWN_TID)) {
        tmk_chrome_number(event->fields[TMK_CHROME_OWN_PID].text, 0, &thread->pid);
        tmk_chrome_number(event->fields[TMK_CHROME_OWN_TID].text, 0, &thread->tid);
    }
}

bool tmk_chrome_find_thread(tmk_chrome_trace *trace, const tmk_chrome_event *event,
                            tmk_chrome_thread *found, GError **error)
{
    const known_thread *known = find_thread(trace, event->fields, error);
    if (known != NULL) {
        *found = known->thread;
        restore_numbers(event, found);
    }
    return known != NULL;
}

bool tmk_chrome_take_metadata(tmk_chrome_trace *trace, const tmk_chrome_event *event,
                              GError **error)
{
    const char *subject = event->fields[TMK_CHROME_NAME].text;
    bool is_process = strcmp(subject, "process_name") == 0;
    if (!is_process && strcmp(subject, "thread_name") != 0) {
        return true;
    }
    g_autofree char *name = event->present & 1U << TMK_CHROME_OWN_NAME
                                ? g_strdup(event->fields[TMK_CHROME_OWN_NAME].text)
                                : tmk_chrome_args_get(event->fields[TMK_CHROME_ARGS].text, "name");
    if (name[0] == '\0') {
        return true;
    }
    known_thread *known = find_thread(trace, event->fields, error);
    if (known == NULL) {
        return false;
    }
    restore_numbers(event, &known->thread);
    return is_process ? name_process(trace, known, name, true, error)
                      : set_name(trace, &known->name, name, error);
}

bool tmk_chrome_write_threads(tmk_chrome_trace *trace, GError **error)
{
    tmk_timeline *block = tmk_sink_block(trace->sink);
    const GPtrArray *all = trace->threads->by_lane;
    for (size_t i = 0; i < all->len; i++) {
        const known_thread *known = all->pdata[i];
        const char *name = known->process_name != NULL ? known->process_name : known->name;
        if (name == NULL) {
            continue;
        }
        tmk_thread_record record = {
            .ts = trace->earliest != INT64_MAX ? trace->earliest : 0,
            .pid = known->thread.pid,
            .tid = known->process_name != NULL ? 0 : known->thread.tid,
            .name = tmk_timeline_intern(block, name),
        };
        tmk_timeline_add(block, TMK_THREADS, &record);
        if (!tmk_sink_flush_if_full(trace->sink, error)) {
            return false;
        }
    }
    return true;
}
