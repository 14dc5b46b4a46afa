#include "agent/sources/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    FIRST_BUFFER_BYTES = 4096,
    MAX_FILE_BYTES = 64 << 20,
};

typedef struct {
    char *path; /* With the root. */
    int descriptor;
    char *text;
    size_t capacity;
    int64_t round; /* In which `text` was read, or 0. */
} host_file;

struct tmk_host {
    char *root;
    GHashTable *files; /* host_file by relative path. */
    int64_t round;
};

static void close_file(host_file *file)
{
    if (file->descriptor >= 0) {
        close(file->descriptor);
        file->descriptor = -1;
    }
}

static void free_file(void *data)
{
    host_file *file = data;
    close_file(file);
    g_free(file->path);
    g_free(file->text);
    g_free(file);
}

static host_file *new_file(const tmk_host *host, const char *path)
{
    host_file *file = g_new0(host_file, 1);
    file->path = tmk_host_path(host, path);
    file->descriptor = -1;
    return file;
}

tmk_host *tmk_host_new(const char *root)
{
    tmk_host *host = g_new0(tmk_host, 1);
    host->root = g_strdup(root);
    host->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file);
    return host;
}

void tmk_host_free(tmk_host *host)
{
    if (host != NULL) {
        g_hash_table_unref(host->files);
        g_free(host->root);
        g_free(host);
    }
}

void tmk_host_close_files(tmk_host *host)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, host->files);
    for (void *file; g_hash_table_iter_next(&files, NULL, &file);) {
        close_file(file);
    }
}

const char *tmk_host_root(const tmk_host *host)
{
    return host->root;
}

char *tmk_host_path(const tmk_host *host, const char *path)
{
    return g_build_filename(host->root, path, NULL);
}

void tmk_host_set_round(tmk_host *host, int64_t round)
{
    host->round = round;
}

static bool fail_to_read(const host_file *file, int number, GError **error)
{
    tmk_code code = tmk_code_from_errno(number);
    const char *mend = "it will be tried again";
    if (code == TMK_NOT_FOUND) {
        mend = "check that the kernel has it, and that --root holds proc/ and sys/";
    } else if (code == TMK_PERMISSION_DENIED) {
        mend = "let the agent's user read it";
    } else if (code == TMK_UNIMPLEMENTED) {
        mend = "turn it on in the kernel";
    } else if (number == EMFILE) {
        mend = "raise the agent's limit on open files";
    }
    return tmk_fail(error, code, "cannot read %s: %s; %s", file->path, g_strerror(number), mend);
}

/* A short read is not the end: the kernel gives a table about a page at a time. Sets errno. */
static bool read_to_end(host_file *file)
{
    size_t size = 0;
    for (;;) {
        if (size + 1 >= file->capacity) {
            if (file->capacity >= MAX_FILE_BYTES) {
                errno = EFBIG;
                return false;
            }
            file->capacity = MAX(FIRST_BUFFER_BYTES, 2 * file->capacity);
            file->text = g_realloc(file->text, file->capacity);
        }
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(file->descriptor, file->text + size, file->capacity - size - 1, (off_t)size));
        if (count <= 0) {
            file->text[size] = '\0';
            return count == 0;
        }
        size += (size_t)count;
    }
}

static bool is_made_by_kernel(int descriptor)
{
    struct statfs about;
    return fstatfs(descriptor, &about) == 0 &&
           (about.f_type == PROC_SUPER_MAGIC || about.f_type == SYSFS_MAGIC);
}

static bool load_file(host_file *file, GError **error)
{
    bool was_open = file->descriptor >= 0;
    if (!was_open) {
        /* Without O_NONBLOCK, a named pipe in the file's place would hold us for ever. */
        file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    }
    if (file->descriptor < 0 || !read_to_end(file)) {
        int number = errno;
        close_file(file);
        return fail_to_read(file, number, error);
    }
    if (!was_open && !is_made_by_kernel(file->descriptor)) {
        close_file(file);
    }
    return true;
}

const char *tmk_host_read(tmk_host *host, const char *path, GError **error)
{
    host_file *file = g_hash_table_lookup(host->files, path);
    if (file == NULL) {
        file = new_file(host, path);
        g_hash_table_insert(host->files, g_strdup(path), file);
    }
    if (host->round == 0 || file->round != host->round) {
        file->round = 0;
        if (!load_file(file, error)) {
            return NULL;
        }
        file->round = host->round;
    }
    return file->text;
}

char *tmk_host_read_once(const tmk_host *host, const char *path, GError **error)
{
    host_file *file = new_file(host, path);
    char *text = load_file(file, error) ? g_strdup(g_strstrip(file->text)) : NULL;
    free_file(file);
    return text;
}
