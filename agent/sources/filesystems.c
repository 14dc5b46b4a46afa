/* Space on each mount. Mounts are asked in turn by one prober. When a call does not return, that
 * prober stays with its mount, which is not asked again until it does, and a new one goes on. */
#include "agent/sources/fields.h"
#include "agent/sources/mounts.h"
#include "base/clock.h"

#include <errno.h>

/* Each mount that hangs halves the wait for the rest of that reading, so that a dead server with
 * many mounts does not hold up the others for long. */
#define FIRST_TIMEOUT_NS TMK_SECOND
#define LEAST_TIMEOUT_NS (50 * TMK_MS)

enum {
    SIZE,
    USED,
    FREE,
    AVAILABLE,
    INODES,
    INODES_FREE,
    READ_ONLY,
    STUCK
};

static const tmk_field fields[] = {
    [SIZE] = TMK_LEVEL(NULL, "size", "bytes", "Size of the filesystem"),
    [USED] = TMK_LEVEL(NULL, "used", "bytes", "Space in use", .stream.leads = true),
    [FREE] = TMK_LEVEL(NULL, "free", "bytes", "Unused space, with what is reserved for root"),
    [AVAILABLE] = TMK_LEVEL(NULL, "available", "bytes", "Space that any user can still fill"),
    [INODES] = TMK_LEVEL(NULL, "inodes", "", "The most files that it can hold"),
    [INODES_FREE] = TMK_LEVEL(NULL, "inodes_free", "", "How many more files it can hold"),
    [READ_ONLY] = TMK_LEVEL(NULL, "read_only", "", "1 if it cannot be written to"),
    [STUCK] = TMK_LEVEL(NULL, "stuck", "", "1 while it does not answer"),
};

/* The kernel's own trees, and what comes and goes with containers, services and logins. */
static const char *const excluded[] = {
    "/proc/*",
    "/sys/*",
    "/run/containerd/*",
    "/run/credentials/*",
    "/run/docker/*",
    "/run/user/*",
    "/var/lib/containers/storage/*",
    "/var/lib/docker/*",
    "/var/lib/kubelet/pods/*",
    NULL,
};

/* The mounts that one reading could not measure for one kind of cause. */
typedef struct {
    size_t count;
    const char *first;
    int failure; /* The first one's errno. */
} trouble;

typedef struct {
    tmk_mounts *mounts;
    tmk_prober *prober; /* Idle, or NULL. */
    /* Of this reading: */
    int64_t timeout_ns;
    trouble stuck;
    trouble failed;
} filesystems;

static bool open_filesystems(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    filesystems *state = context->state = g_new0(filesystems, 1);
    state->mounts = tmk_mounts_new();
    return true;
}

static void close_filesystems(tmk_source_context *context)
{
    filesystems *state = context->state;
    g_clear_pointer(&state->prober, tmk_prober_free);
    tmk_mounts_free(state->mounts);
    g_free(state);
}

static void note_trouble(trouble *kind, const tmk_mount *mount, int failure)
{
    if (kind->count++ == 0) {
        kind->first = mount->path;
        kind->failure = failure;
    }
}

static void fill_space(tmk_tile *tile, const struct statvfs *answer)
{
    uint64_t block_bytes = answer->f_frsize;
    tmk_tile_set(tile, SIZE, answer->f_blocks * block_bytes);
    tmk_tile_set(tile, USED, (answer->f_blocks - answer->f_bfree) * block_bytes);
    tmk_tile_set(tile, FREE, answer->f_bfree * block_bytes);
    tmk_tile_set(tile, AVAILABLE, answer->f_bavail * block_bytes);
    if (answer->f_files > 0) { /* Some, such as btrfs, have no such limit. */
        tmk_tile_set(tile, INODES, answer->f_files);
        tmk_tile_set(tile, INODES_FREE, answer->f_ffree);
    }
}

static bool ask_mount(filesystems *state, tmk_mount *mount, tmk_tile *tile, GError **error)
{
    if (state->prober == NULL) {
        state->prober = tmk_prober_new(error);
    }
    if (state->prober == NULL) {
        return false;
    }
    /* Under another root, a bare folder in the mount's place would answer for some other disk. */
    tmk_prober_start(state->prober, mount->path, !g_str_equal(mount->path, mount->point));
    if (!tmk_prober_wait(state->prober, state->timeout_ns)) {
        mount->stuck = g_steal_pointer(&state->prober);
        state->timeout_ns = MAX(state->timeout_ns / 2, LEAST_TIMEOUT_NS);
        return true;
    }
    struct statvfs answer;
    int failure = tmk_prober_result(state->prober, &answer);
    if (failure == 0) {
        fill_space(tile, &answer);
    } else {
        note_trouble(&state->failed, mount, failure);
    }
    return true;
}

static bool measure(filesystems *state, tmk_mount *mount, tmk_tile *tile, GError **error)
{
    if (mount->stuck != NULL && tmk_prober_wait(mount->stuck, 0)) {
        g_clear_pointer(&mount->stuck, tmk_prober_free); /* Its answer is of unknown age. */
    }
    if (mount->stuck == NULL && !ask_mount(state, mount, tile, error)) {
        return false;
    }
    if (mount->stuck != NULL) {
        note_trouble(&state->stuck, mount, 0);
    }
    tmk_tile_set(tile, READ_ONLY, mount->read_only);
    tmk_tile_set(tile, STUCK, mount->stuck != NULL);
    return true;
}

static void report_trouble(const filesystems *state, tmk_reading *reading)
{
    if (state->stuck.count > 0) {
        tmk_reading_stuck(reading,
                          "%s does not answer (mounts stuck: %zu); check its server or device, or "
                          "leave it out with --exclude",
                          state->stuck.first, state->stuck.count);
    }
    if (state->failed.failure == ENOMEDIUM) {
        tmk_reading_partial(reading,
                            "nothing is mounted on %s (mounts failing: %zu); mount the host's / "
                            "at --root with its submounts, or leave filesystems out of --sources",
                            state->failed.first, state->failed.count);
    } else if (state->failed.count > 0) {
        tmk_reading_partial(reading,
                            "cannot measure %s: %s (mounts failing: %zu); let the agent reach it, "
                            "or leave it out with --exclude",
                            state->failed.first, g_strerror(state->failed.failure),
                            state->failed.count);
    }
}

static bool read_filesystems(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    filesystems *state = context->state;
    const GPtrArray *mounts = tmk_mounts_read(state->mounts, context->host, error);
    if (mounts == NULL) {
        return false;
    }
    state->timeout_ns = FIRST_TIMEOUT_NS;
    state->stuck = state->failed = (trouble){0};
    for (size_t i = 0; i < mounts->len; i++) {
        tmk_mount *mount = mounts->pdata[i];
        tmk_tile *tile = tmk_reading_tile(reading, mount->point, strlen(mount->point));
        if (tile != NULL && !measure(state, mount, tile, error)) {
            return false;
        }
    }
    report_trouble(state, reading);
    return true;
}

const tmk_source tmk_source_filesystems = {
    .name = "filesystems",
    .space = "filesystem",
    .help = "Space on mounted filesystems",
    .tile_title = "mount point",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .exclude = excluded,
    .interval_ns = 10 * TMK_SECOND,
    .may_hang = true,
    .open = open_filesystems,
    .read = read_filesystems,
    .close = close_filesystems,
};
