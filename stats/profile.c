#include "stats/profile.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memtrack.h"
#include "sdk/include/telemark_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BUFFER_KB = 2048
};

/* The spans of one category and name. */
typedef struct {
    char *category, *name;
    int64_t count, total_ns, max_ns;
} location;

typedef struct {
    const location *where;
    int64_t ts, dur, tid;
} record;

_Static_assert(sizeof(record) <= TMK_PROFILE_RECORD_BYTES, "the manual counts on it");

struct tmk_profile {
    unsigned modes;
    GHashTable *locations; /* A set. */
    GHashTable *threads;   /* Names, by tid. */
    record *ring;
    GArray *taken; /* While it gathers: the records that have yet to go in the ring. */
    size_t capacity;
    uint64_t logged, dropped;
    /* While it is written. */
    FILE *file;
    int64_t wall_offset_ns;
};

static const tmk_memory_owner owner = {.name = "profile log"};

static guint hash_location(const void *data)
{
    return g_str_hash(((const location *)data)->name);
}

static gboolean is_same_location(const void *left, const void *right)
{
    const location *one = left;
    const location *other = right;
    return g_str_equal(one->name, other->name) && g_str_equal(one->category, other->category);
}

static void free_location(void *data)
{
    g_autofree location *where = data;
    g_free(where->category);
    g_free(where->name);
}

tmk_profile *tmk_profile_start(unsigned modes, size_t log_bytes, GError **error)
{
    tmk_init_args args = TMK_INIT_TESTING;
    args.shmem_size_hint_kb = BUFFER_KB;
    int failure = tmk_init(&args);
    if (failure != 0) {
        g_set_error(error, TMK_ERROR, TMK_INTERNAL, "cannot start: %s", g_strerror(-failure));
        return NULL;
    }
    tmk_set_categories("*"); /* $TELEMARK_CATEGORIES is meant for applications. */
    tmk_profile *self = g_new0(tmk_profile, 1);
    self->modes = modes;
    self->locations = g_hash_table_new_full(hash_location, is_same_location, free_location, NULL);
    self->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (modes & TMK_PROFILE_LOG) {
        self->capacity = log_bytes / TMK_PROFILE_RECORD_BYTES;
        self->ring = g_new(record, self->capacity);
        tmk_memtrack_take(&owner, self->capacity * sizeof(record));
    }
    return self;
}

void tmk_profile_stop(tmk_profile *profile)
{
    tmk_shutdown();
    if (profile->ring != NULL) {
        tmk_memtrack_give_back(&owner, profile->capacity * sizeof(record));
    }
    g_free(profile->ring);
    g_hash_table_unref(profile->threads);
    g_hash_table_unref(profile->locations);
    g_free(profile);
}

static location *locate(tmk_profile *self, const tmk_trace_span *span)
{
    location key = {.category = (char *)span->category.text, .name = (char *)span->name.text};
    location *where = g_hash_table_lookup(self->locations, &key);
    if (where == NULL) {
        where = g_new(location, 1);
        *where = (location){.category = g_strdup(key.category), .name = g_strdup(key.name)};
        g_hash_table_add(self->locations, where);
    }
    return where;
}

static void take_span(const tmk_trace_span *span, void *data)
{
    tmk_profile *self = data;
    location *where = locate(self, span);
    where->count++;
    where->total_ns += span->dur;
    where->max_ns = MAX(where->max_ns, span->dur);
    if (self->ring != NULL) {
        g_array_append_vals(self->taken, &(record){where, span->ts, span->dur, span->tid}, 1);
    }
}

static void take_thread(const tmk_trace_thread *thread, void *data)
{
    g_hash_table_insert(((tmk_profile *)data)->threads, GSIZE_TO_POINTER(thread->tid),
                        g_strdup(thread->name));
}

static void take_loss(const tmk_trace_loss *loss, void *data)
{
    ((tmk_profile *)data)->dropped += loss->spans;
}

static int by_end(const void *left, const void *right)
{
    const record *a = left;
    const record *b = right;
    return (a->ts + a->dur > b->ts + b->dur) - (a->ts + a->dur < b->ts + b->dur);
}

void tmk_profile_gather(tmk_profile *profile)
{
    static const tmk_trace_callbacks callbacks = {.size = sizeof callbacks,
                                                  .on_span = take_span,
                                                  .on_thread = take_thread,
                                                  .on_loss = take_loss};
    g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(record));
    profile->taken = taken;
    tmk_trace_take(&callbacks, profile);
    profile->taken = NULL;
    g_array_sort(taken, by_end); /* They come a thread at a time, and the newest must stay. */
    for (size_t i = 0; i < taken->len; i++) {
        profile->ring[profile->logged++ % profile->capacity] = g_array_index(taken, record, i);
    }
}

static void put_text(FILE *file, const char *key, const char *text)
{
    g_autoptr(GString) quoted = g_string_new(NULL);
    tmk_json_string(&(tmk_json_writer){.out = quoted}, text);
    fprintf(file, "\"%s\":%s", key, quoted->str);
}

/* In microseconds, to the nanosecond, which a double could not hold. */
static void put_time(FILE *file, const char *key, int64_t ns)
{
    fprintf(file, ",\"%s\":%" PRId64 ".%03d", key, ns / TMK_US, (int)(ns % TMK_US));
}

/* Leaves the object open. */
static void put_event(const tmk_profile *self, char phase, const record *event)
{
    fprintf(self->file, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%" PRId64 ",", phase, getpid(),
            event->tid);
    put_text(self->file, "cat", event->where->category);
    fputc(',', self->file);
    put_text(self->file, "name", event->where->name);
    put_time(self->file, "ts", event->ts + self->wall_offset_ns);
}

static void put_name(FILE *file, const char *what, size_t tid, const char *name)
{
    fprintf(file, "{\"ph\":\"M\",\"pid\":%d,\"tid\":%zu,\"name\":\"%s\",\"args\":{", getpid(), tid,
            what);
    put_text(file, "name", name);
    fputs("}}", file);
}

static void put_thread(void *tid, void *name, void *file)
{
    fputs(",\n", file);
    put_name(file, "thread_name", GPOINTER_TO_SIZE(tid), name);
}

static void put_open_span(const tmk_trace_span *span, void *data)
{
    tmk_profile *self = data;
    if (span->state == TMK_TRACE_OPEN || span->state == TMK_TRACE_UNFINISHED) {
        put_event(self, 'B', &(record){locate(self, span), span->ts, 0, span->tid});
        fputc('}', self->file);
    }
}

static void put_log(tmk_profile *self, uint64_t first)
{
    for (uint64_t i = first; i < self->logged; i++) {
        const record *span = &self->ring[i % self->capacity];
        put_event(self, 'X', span);
        put_time(self->file, "dur", span->dur);
        fputc('}', self->file);
    }
    static const tmk_trace_callbacks callbacks = {.size = sizeof callbacks,
                                                  .on_span = put_open_span};
    tmk_trace_read(&callbacks, self);
}

static void put_totals(void *key, void *value G_GNUC_UNUSED, void *data)
{
    const tmk_profile *self = data;
    const location *where = key;
    put_event(self, 'i', &(record){where, tmk_clock_boot_ns(), 0, getpid()});
    fprintf(self->file,
            ",\"args\":{\"count\":%" PRId64 ",\"total_ns\":%" PRId64 ",\"max_ns\":%" PRId64 "}}",
            where->count, where->total_ns, where->max_ns);
}

static void put_profile(tmk_profile *self)
{
    self->wall_offset_ns = tmk_clock_wall_offset_ns();
    fputs("{\"traceEvents\":[\n", self->file);
    put_name(self->file, "process_name", (size_t)getpid(), program_invocation_short_name);
    g_hash_table_foreach(self->threads, put_thread, self->file);
    if (self->modes & TMK_PROFILE_ACCUM) {
        g_hash_table_foreach(self->locations, put_totals, self);
    }
    uint64_t overwritten = self->logged - MIN(self->logged, self->capacity);
    if (self->modes & TMK_PROFILE_LOG) {
        put_log(self, overwritten);
    }
    const location dump = {.category = "profile", .name = "dump"};
    put_event(self, 'i', &(record){&dump, tmk_clock_boot_ns(), 0, getpid()});
    fprintf(self->file, ",\"args\":{\"overwritten\":%" PRIu64 ",\"dropped\":%" PRIu64 "}}\n]}\n",
            overwritten, self->dropped);
}

bool tmk_profile_write(tmk_profile *profile, const char *path, GError **error)
{
    tmk_profile_gather(profile);
    profile->file = fopen(path, "we");
    bool written = profile->file != NULL;
    if (written) {
        put_profile(profile);
        written = !ferror(profile->file);
        written &= fclose(g_steal_pointer(&profile->file)) == 0;
    }
    return written || tmk_fail(error, tmk_code_from_errno(errno),
                               "cannot write the profile '%s': %s; check --profile-file", path,
                               g_strerror(errno));
}
