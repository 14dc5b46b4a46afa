#include "query/formats/chrome_sorter.h"

#include "base/append.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    WRITE_BYTES = 256 << 10,
    MIN_READ_BYTES = 4 << 10,
    MAX_READ_BYTES = 128 << 10,
    PREFETCH_DISTANCE = 8,
};

/* In memory it points into `records`. In the file its record follows it. */
typedef struct {
    tmk_sort_key key;
    uint32_t offset, size;
} entry;

/* A sorted stretch of the file, and how far the merge has read it. */
typedef struct {
    off_t offset, end;
    entry next;
    uint8_t *buffer;
    size_t capacity, filled, taken;
} run;

struct tmk_sorter {
    size_t memory_bytes;
    GArray *entries, *scratch;
    GByteArray *records;
    GArray *runs;
    int file;
    off_t file_bytes;
};

static void clear_run(void *data)
{
    g_free(((run *)data)->buffer);
}

tmk_sorter *tmk_sorter_new(size_t memory_bytes)
{
    tmk_sorter *sorter = g_new(tmk_sorter, 1);
    *sorter = (tmk_sorter){
        .memory_bytes = memory_bytes,
        .entries = g_array_new(false, false, sizeof(entry)),
        .scratch = g_array_new(false, false, sizeof(entry)),
        .records = g_byte_array_new(),
        .runs = g_array_new(false, false, sizeof(run)),
        .file = -1,
    };
    g_array_set_clear_func(sorter->runs, clear_run);
    return sorter;
}

static void release_memory(tmk_sorter *sorter)
{
    g_clear_pointer(&sorter->entries, g_array_unref);
    g_clear_pointer(&sorter->scratch, g_array_unref);
    g_clear_pointer(&sorter->records, g_byte_array_unref);
}

void tmk_sorter_free(tmk_sorter *sorter)
{
    release_memory(sorter);
    g_array_unref(sorter->runs);
    if (sorter->file >= 0) {
        close(sorter->file);
    }
    g_free(sorter);
}

static bool fail_on_file(int number, GError **error)
{
    return tmk_fail(error, tmk_code_from_errno(number),
                    "cannot sort the trace in '%s': %s; set TMPDIR to a folder with room for a "
                    "copy of it",
                    g_get_tmp_dir(), g_strerror(number));
}

static inline bool is_before(const tmk_sort_key *a, const tmk_sort_key *b)
{
    if (a->major != b->major) {
        return a->major < b->major;
    }
    return a->minor != b->minor ? a->minor < b->minor : a->sequence < b->sequence;
}

/* A trace is mostly in order already, where this costs one comparison an entry and qsort does not.
 */
static void merge_sort(entry *entries, size_t count, entry *scratch)
{
    if (count < 2) {
        return;
    }
    size_t half = count / 2;
    merge_sort(entries, half, scratch);
    merge_sort(entries + half, count - half, scratch);
    if (!is_before(&entries[half].key, &entries[half - 1].key)) {
        return;
    }
    memcpy(scratch, entries, half * sizeof *entries);
    for (size_t left = 0, right = half; left < half;) {
        entry *out = &entries[left + right - half];
        bool from_right = right < count && is_before(&entries[right].key, &scratch[left].key);
        *out = from_right ? entries[right++] : scratch[left++];
    }
}

static const entry *sort_memory(tmk_sorter *sorter)
{
    entry *entries = (void *)sorter->entries->data;
    g_array_set_size(sorter->scratch, sorter->entries->len / 2);
    merge_sort(entries, sorter->entries->len, (void *)sorter->scratch->data);
    return entries;
}

static bool open_file(tmk_sorter *sorter, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "telemark-sort-XXXXXX", NULL);
    sorter->file = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    return (sorter->file >= 0 && unlink(path) == 0) || fail_on_file(errno, error);
}

static bool write_out(tmk_sorter *sorter, GString *bytes, GError **error)
{
    for (size_t done = 0; done < bytes->len;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(sorter->file, bytes->str + done, bytes->len - done));
        if (count < 0) {
            return fail_on_file(errno, error);
        }
        done += (size_t)count;
    }
    sorter->file_bytes += (off_t)bytes->len;
    g_string_truncate(bytes, 0);
    return true;
}

static bool spill(tmk_sorter *sorter, GError **error)
{
    if (sorter->file < 0 && !open_file(sorter, error)) {
        return false;
    }
    run written = {.offset = sorter->file_bytes};
    g_autoptr(GString) bytes = g_string_sized_new(WRITE_BYTES);
    const entry *entries = sort_memory(sorter);
    const char *records = (const char *)sorter->records->data;
    size_t count = sorter->entries->len;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(records + entries[MIN(i + PREFETCH_DISTANCE, count - 1)].offset);
        tmk_append(bytes, (const char *)&entries[i], sizeof(entry));
        tmk_append(bytes, records + entries[i].offset, entries[i].size);
        if ((bytes->len >= WRITE_BYTES || i == count - 1) && !write_out(sorter, bytes, error)) {
            return false;
        }
    }
    written.end = sorter->file_bytes;
    g_array_append_val(sorter->runs, written);
    g_array_set_size(sorter->entries, 0);
    g_byte_array_set_size(sorter->records, 0);
    return true;
}

void *tmk_sorter_add(tmk_sorter *sorter, tmk_sort_key key, size_t size, GError **error)
{
    size_t used = sorter->records->len + sorter->entries->len * (sizeof(entry) * 3 / 2);
    if (used > 0 && used + size > sorter->memory_bytes && !spill(sorter, error)) {
        return NULL;
    }
    entry added = {.key = key, .offset = sorter->records->len, .size = (uint32_t)size};
    g_array_append_val(sorter->entries, added);
    g_byte_array_set_size(sorter->records, added.offset + ((added.size + 7) & ~7U));
    return sorter->records->data + added.offset;
}

static bool take(const tmk_sorter *sorter, run *from, void *into, size_t size, GError **error)
{
    for (size_t done = 0; done < size;) {
        if (from->taken == from->filled) {
            size_t wanted = MIN(from->capacity, (size_t)(from->end - from->offset));
            ssize_t count =
                TEMP_FAILURE_RETRY(pread(sorter->file, from->buffer, wanted, from->offset));
            if (count <= 0) {
                return fail_on_file(count < 0 ? errno : EIO, error);
            }
            from->offset += count;
            from->filled = (size_t)count;
            from->taken = 0;
        }
        size_t count = MIN(size - done, from->filled - from->taken);
        memcpy((uint8_t *)into + done, from->buffer + from->taken, count);
        from->taken += count;
        done += count;
    }
    return true;
}

static void sift_down(run **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1]->next.key, &heap[child]->next.key);
        run *parent = heap[at];
        if (!is_before(&heap[child]->next.key, &parent->next.key)) {
            return;
        }
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static bool start_merge(tmk_sorter *sorter, run **heap, GError **error)
{
    size_t count = sorter->runs->len;
    for (size_t i = count; i-- > 0;) {
        run *from = heap[i] = &g_array_index(sorter->runs, run, i);
        from->capacity = CLAMP(sorter->memory_bytes / count, MIN_READ_BYTES, MAX_READ_BYTES);
        from->buffer = g_malloc(from->capacity);
        if (!take(sorter, from, &from->next, sizeof(entry), error)) {
            return false;
        }
        sift_down(heap, count, i);
    }
    return true;
}

static bool merge(tmk_sorter *sorter, tmk_sorter_visitor visit, void *data, GError **error)
{
    size_t count = sorter->runs->len;
    g_autofree run **heap = g_new(run *, count);
    g_autoptr(GByteArray) record = g_byte_array_new();
    if (!start_merge(sorter, heap, error)) {
        return false;
    }
    while (count > 0) {
        run *first = heap[0];
        if (record->len < first->next.size) {
            g_byte_array_set_size(record, first->next.size);
        }
        if (!take(sorter, first, record->data, first->next.size, error) ||
            !visit(&first->next.key, record->data, data, error)) {
            return false;
        }
        if (first->taken == first->filled && first->offset == first->end) {
            heap[0] = heap[--count];
        } else if (!take(sorter, first, &first->next, sizeof(entry), error)) {
            return false;
        }
        sift_down(heap, count, 0);
    }
    return true;
}

bool tmk_sorter_drain(tmk_sorter *sorter, tmk_sorter_visitor visit, void *data, GError **error)
{
    if (sorter->runs->len > 0) {
        if (!spill(sorter, error)) {
            return false;
        }
        release_memory(sorter);
        return merge(sorter, visit, data, error);
    }
    const entry *entries = sort_memory(sorter);
    for (size_t i = 0; i < sorter->entries->len; i++) {
        if (!visit(&entries[i].key, sorter->records->data + entries[i].offset, data, error)) {
            return false;
        }
    }
    release_memory(sorter);
    return true;
}
