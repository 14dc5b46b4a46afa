#include "base/tuning_pipe.h"

#include "base/log.h"
#include "base/options_private.h"
#include "base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ORIGIN "the tuning pipe"
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)

enum {
    /* With its end. The kernel keeps a write of this size apart from other writers'. */
    MAX_LINE_BYTES = 4096,
    READS_PER_TURN = 2
};

struct tmk_tuning_pipe {
    tmk_controls *controls;
    char *path;
    int holder; /* Has the lock, and keeps what is written while `reader` is replaced. */
    int reader;
    guint watch;
    size_t length; /* Of the line so far, of which `line` may hold only the start. */
    char line[MAX_LINE_BYTES];
};

/* The words after "reset", or NULL for any other line. */
static GStrv names_to_reset(char *line)
{
    size_t word = strcspn(line, " \t");
    if (word != strlen("reset") || g_ascii_strncasecmp(line, "reset", word) != 0) {
        return NULL;
    }
    g_auto(GStrv) words = g_strsplit_set(line + word, " \t,", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **name = words; *name != NULL && **name != '#'; name++) {
        if (**name != '\0') {
            g_strv_builder_add(names, *name);
        }
    }
    return g_strv_builder_end(names);
}

/* The line is as in a config file. */
static GStrv assign(tmk_controls *controls, const char *line, GError **error)
{
    const char *equals = strchr(line, '=');
    g_autofree char *value = equals != NULL ? tmk_option_unquote(equals + 1) : NULL;
    if (value == NULL) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "expected name=value, name=\"value\", reset [NAME...] or a # comment");
        return NULL;
    }
    g_autofree char *assignment = g_strdup_printf("%.*s=%s", (int)(equals - line), line, value);
    return tmk_controls_tune(controls, (const char *[]){assignment, NULL}, ORIGIN, error);
}

static bool obey(tmk_tuning_pipe *self, size_t length, GError **error)
{
    if (length >= MAX_LINE_BYTES) {
        return tmk_fail(error, TMK_OUT_OF_RANGE, "it has %zu bytes, and a line may have %d", length,
                        MAX_LINE_BYTES - 1);
    }
    self->line[length] = '\0';
    if (!g_utf8_validate(self->line, (gssize)length, NULL)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "it is not text; write UTF-8");
    }
    char *line = g_strstrip((char *)tmk_text_skip_bom(self->line));
    if (*line == '\0' || *line == '#') {
        return true;
    }
    g_auto(GStrv) names = names_to_reset(line);
    g_auto(GStrv) changes =
        names != NULL
            ? tmk_controls_reset(self->controls, (const char *const *)names, ORIGIN, error)
            : assign(self->controls, line, error);
    if (changes != NULL && *changes == NULL) {
        tmk_log_info("a line of " ORIGIN " changed nothing: that was in force already");
    }
    return changes != NULL;
}

/* The line itself is not logged, since it may hold a token. */
static void end_line(tmk_tuning_pipe *self)
{
    g_autoptr(GError) error = NULL;
    if (!obey(self, self->length, &error)) {
        tmk_log_warn("a line of " ORIGIN " is refused: %s", error->message);
    }
    self->length = 0;
}

static void take(tmk_tuning_pipe *self, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r') {
            end_line(self);
        } else if (self->length++ < MAX_LINE_BYTES) {
            self->line[self->length - 1] = bytes[i];
        }
    }
}

static gboolean on_readable(int reader, GIOCondition condition, void *data);

/* A descriptor whose writers have left says so for ever, and a new one waits for the next. */
static void await_writers(tmk_tuning_pipe *self)
{
    if (self->reader >= 0) {
        close(self->reader);
    }
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", self->holder);
    self->reader = open(again, OPEN_FLAGS);
    self->watch = self->reader >= 0 ? g_unix_fd_add(self->reader, G_IO_IN, on_readable, self) : 0;
    if (self->reader < 0) {
        tmk_log_warn("cannot read " ORIGIN " '%s': %s; mend that and restart", self->path,
                     g_strerror(errno));
    }
}

static gboolean on_readable(int reader, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    tmk_tuning_pipe *self = data;
    for (int i = 0; i < READS_PER_TURN; i++) {
        char bytes[MAX_LINE_BYTES];
        ssize_t size = read(reader, bytes, sizeof bytes);
        if (size < 0) {
            break;
        }
        if (size == 0) { /* The last writer has left, which ends its line. */
            end_line(self);
            await_writers(self);
            return G_SOURCE_REMOVE;
        }
        take(self, bytes, (size_t)size);
    }
    return G_SOURCE_CONTINUE;
}

static const char *objection_to(const struct stat *file)
{
    if (!S_ISFIFO(file->st_mode)) {
        return "something else has that name; remove it, or choose another --tuning-path";
    }
    if (file->st_uid != geteuid() || (file->st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        return "other users can open it; remove it, and a private one will be made";
    }
    return NULL;
}

/* Gives why it cannot, or NULL. */
static const char *hold(tmk_tuning_pipe *self)
{
    struct stat file;
    if ((mkfifo(self->path, 0600) != 0 && errno != EEXIST) || lstat(self->path, &file) != 0) {
        return g_strerror(errno);
    }
    if (objection_to(&file) == NULL) { /* Looked at twice: opening a device can have effects. */
        self->holder = open(self->path, OPEN_FLAGS | O_NOFOLLOW);
        if (self->holder < 0 || fstat(self->holder, &file) != 0) {
            return g_strerror(errno);
        }
    }
    if (objection_to(&file) != NULL) {
        return objection_to(&file);
    }
    return flock(self->holder, LOCK_EX | LOCK_NB) != 0
               ? "another daemon reads it; give each a --tuning-path of its own"
               : NULL;
}

static void free_pipe(tmk_tuning_pipe *self)
{
    g_clear_handle_id(&self->watch, g_source_remove);
    if (self->reader >= 0) {
        close(self->reader);
    }
    if (self->holder >= 0) {
        close(self->holder);
    }
    g_free(self->path);
    g_free(self);
}

tmk_tuning_pipe *tmk_tuning_pipe_open(tmk_controls *controls)
{
    g_autoptr(tmk_options) options = tmk_controls_options(controls);
    const char *path = tmk_options_text(options, "tuning-path");
    if (*path == '\0') {
        return NULL;
    }
    tmk_tuning_pipe *self = g_new(tmk_tuning_pipe, 1);
    *self =
        (tmk_tuning_pipe){.controls = controls, .path = g_strdup(path), .holder = -1, .reader = -1};
    const char *objection = hold(self);
    if (objection != NULL) {
        tmk_log_warn("running without " ORIGIN " '%s': %s", path, objection);
        free_pipe(self);
        return NULL;
    }
    await_writers(self);
    tmk_log_info("reading name=value lines from %s", path);
    return self;
}

void tmk_tuning_pipe_close(tmk_tuning_pipe *pipe)
{
    struct stat named;
    struct stat held;
    if (lstat(pipe->path, &named) == 0 && fstat(pipe->holder, &held) == 0 &&
        named.st_dev == held.st_dev && named.st_ino == held.st_ino) {
        unlink(pipe->path);
    }
    free_pipe(pipe);
}
