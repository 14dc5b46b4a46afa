#include "agent/state.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

char *tmk_state_path(const tmk_options *options)
{
    const char *given = tmk_options_text(options, "state");
    if (*given != '\0') {
        return g_strdup(given);
    }
    return g_build_filename(geteuid() == 0 ? "/var/lib" : g_get_user_state_dir(), "telemark",
                            "agent", NULL);
}

static bool parse_uuid(char *text, uint8_t uuid[TMK_UUID_BYTES])
{
    if (!g_uuid_string_is_valid(g_strstrip(text))) {
        return false;
    }
    for (int i = 0; i < TMK_UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        uuid[i] = (uint8_t)(g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]));
    }
    return true;
}

bool tmk_read_uuid(const char *path, uint8_t uuid[TMK_UUID_BYTES])
{
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && parse_uuid(text, uuid);
}

/* On a full disk the agent runs under an id that lasts for this run. */
static void load_id(const char *folder, uint8_t id[TMK_UUID_BYTES])
{
    g_autofree char *path = g_build_filename(folder, "agent-id", NULL);
    if (tmk_read_uuid(path, id)) {
        return;
    }
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        tmk_log_warn("'%s' does not hold a UUID, so the agent takes a new id", path);
    }
    g_autofree char *fresh = g_uuid_string_random();
    g_autofree char *line = g_strconcat(fresh, "\n", NULL);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(path, line, -1, &error)) {
        tmk_log_warn("cannot keep the agent's id: %s", error->message);
    }
    parse_uuid(fresh, id);
}

static int64_t note_start(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "started", NULL);
    g_autofree char *text = NULL;
    gint64 last_ns = 0;
    if (g_file_get_contents(path, &text, NULL, NULL)) {
        g_ascii_string_to_signed(g_strstrip(text), 10, 0, INT64_MAX - 1, &last_ns, NULL);
    }
    int64_t now_ns = tmk_clock_wall_ns();
    int64_t started_ns = MAX(now_ns, last_ns + 1);
    g_autofree char *line = g_strdup_printf("%" PRId64 "\n", started_ns);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(path, line, -1, &error)) {
        tmk_log_warn("cannot keep the time of this start: %s", error->message);
    }
    return started_ns;
}

static uint64_t name_folder(int folder)
{
    struct stat status = {0};
    fstat(folder, &status);
    return XXH3_64bits_withSeed(&status.st_ino, sizeof status.st_ino, status.st_dev);
}

static bool fail_unusable(const char *path, GError **error)
{
    int cause = errno;
    return tmk_fail(error, tmk_code_from_errno(cause),
                    "cannot use the state folder '%s': %s; give --state a folder that this user "
                    "may write to",
                    path, g_strerror(cause));
}

/* Gives the descriptor that holds the lock, or -1. Locking the folder itself needs no free space.
 */
static int lock_folder(const char *path, GError **error)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || access(path, W_OK | X_OK) != 0) {
        fail_unusable(path, error);
    } else if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        g_set_error(error, TMK_ERROR, TMK_ALREADY_EXISTS,
                    "another agent is using the state folder '%s'; stop it, or give this one a "
                    "--state of its own",
                    path);
    } else {
        return folder;
    }
    if (folder >= 0) {
        close(folder);
    }
    return -1;
}

tmk_state *tmk_state_open(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, 0755) != 0 || g_mkdir_with_parents(path, 0700) != 0) {
        fail_unusable(path, error);
        return NULL;
    }
    int lock = lock_folder(path, error);
    if (lock < 0) {
        return NULL;
    }
    tmk_state *state = g_new(tmk_state, 1);
    *state = (tmk_state){.spool_path = g_build_filename(path, "spool.db", NULL),
                         .seat = name_folder(lock),
                         .started_wall_ns = note_start(path),
                         .lock = lock};
    load_id(path, state->agent_id);
    return state;
}

void tmk_state_close(tmk_state *state)
{
    close(state->lock);
    g_free(state->spool_path);
    g_free(state);
}

bool tmk_state_check(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        int lock = lock_folder(path, error);
        return lock >= 0 && close(lock) == 0;
    }
    g_autofree char *ancestor = g_canonicalize_filename(path, NULL);
    while (access(ancestor, F_OK) != 0 && errno == ENOENT) {
        char *parent = g_path_get_dirname(ancestor);
        g_free(ancestor);
        ancestor = parent;
    }
    return access(ancestor, W_OK | X_OK) == 0 || fail_unusable(path, error);
}
