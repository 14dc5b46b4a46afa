/* telemark backup: a copy of the store as it is at one moment. */
#include "query/cli/command.h"

#include "base/readable.h"
#include "query/cli/interrupt.h"
#include "query/cli/terminal.h"
#include "storage/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *path;
    char *partial_path; /* Its name until it is whole and on the disk. */
    int file;
    uint64_t bytes;
} copy;

static bool fail_to_write(const char *path, GError **error)
{
    return tmk_fail(error, tmk_code_from_errno(errno), "cannot write '%s': %s", path,
                    g_strerror(errno));
}

/* SQLite would apply a WAL or a journal that another file has left under the name. */
static bool check_name_is_free(const char *path, GError **error)
{
    static const char *const endings[] = {"", "-wal", "-journal"};
    if (*path == '\0' || strcmp(path, "-") == 0) {
        return tmk_fail_usage(error, "a backup is written to a file; give its name");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *name = g_strconcat(path, endings[i], NULL);
        if (lstat(name, &(struct stat){0}) == 0) {
            return tmk_fail(error, TMK_ALREADY_EXISTS,
                            "'%s' exists, and a backup overwrites nothing; give a new file's name",
                            name);
        }
    }
    return true;
}

static bool take_part(const Telemark__V1__BackupResponse *part, void *data, GError **error)
{
    copy *to = data;
    for (size_t done = 0; done < part->data.len;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(
            to->file, part->data.data + done, part->data.len - done, (off_t)(part->offset + done)));
        if (written < 0) {
            return fail_to_write(to->path, error);
        }
        done += (size_t)written;
    }
    to->bytes = MAX(to->bytes, part->offset + part->data.len);
    return tmk_interrupt_check(error);
}

static bool take_message(const void *part, void *to, GError **error)
{
    return take_part(part, to, error);
}

static bool fetch(tmk_target *target, copy *to, GError **error)
{
    if (tmk_target_is_store(target)) {
        return tmk_backup_store(tmk_target_name(target), take_part, to, error);
    }
    Telemark__V1__BackupRequest request = TELEMARK__V1__BACKUP_REQUEST__INIT;
    return tmk_target_stream(target, &telemark__v1__admin__descriptor, "Backup", &request.base,
                             take_message, to, error);
}

/* NFS cannot rename without replacing, and FAT has no links. */
static bool give_name(const copy *to, GError **error)
{
    if (fsync(to->file) != 0 ||
        (renameat2(AT_FDCWD, to->partial_path, AT_FDCWD, to->path, RENAME_NOREPLACE) != 0 &&
         (errno != EINVAL || link(to->partial_path, to->path) != 0))) {
        return fail_to_write(to->path, error);
    }
    g_autofree char *folder_path = g_path_get_dirname(to->path);
    int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return true;
}

static bool back_up(const tmk_options *options, tmk_target *target, GError **error)
{
    const char *path = tmk_options_arguments(options)[0];
    if (!check_name_is_free(path, error)) {
        return false;
    }
    tmk_interrupt_catch_all();
    signal(SIGXFSZ, SIG_IGN);
    g_autofree char *partial_path = g_strconcat(path, ".partial-XXXXXX", NULL);
    copy to = {.path = path,
               .partial_path = partial_path,
               .file = g_mkstemp_full(partial_path, O_WRONLY | O_CLOEXEC, 0600)};
    if (to.file < 0) {
        return fail_to_write(path, error);
    }
    bool done = fetch(target, &to, error) && give_name(&to, error);
    close(to.file);
    unlink(partial_path);
    if (done) {
        g_autoptr(GString) size = g_string_new(NULL);
        tmk_readable_quantity(size, (double)to.bytes, "bytes");
        tmk_hint("Wrote %s to %s.", size->str, path);
    }
    return done;
}

static int run(const tmk_options *options)
{
    return tmk_command_run_on_target(options, back_up);
}

const tmk_command tmk_command_backup = {
    .name = "backup",
    .arguments = "FILE",
    .summary = "Copy the store, as it is at one moment, to a new file on this host",
    .description = "The collector may go on running. FILE is a store that needs no other file:\n"
                   "read it with --store, or start a collector on it. It appears only when whole.",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
