#include "agent/modules/runner.h"

#include "agent/modules/channel.h"
#include "agent/modules/loader.h"
#include "base/options.h"
#include "schema/layout.h"
#include "schema/limits.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_TEXT_BYTES 1000
#define MAX_CELLS 250000 /* The most that --max-series allows. */
#define CLOSING_US (500 * 1000)

typedef struct {
    tmk_module_agent agent; /* First, so that the module's pointer is one to all of this. */
    tmk_module module;
    /* Of the call in progress: */
    GString *reports;
    GHashTable *tile_names;
    GVariantBuilder tiles;
    GArray *cells;
    bool tile_refused;
    bool has_complained;
} runner;

static GVariant *new_text(const char *text)
{
    text = text != NULL ? text : "";
    return g_variant_new_take_string(
        g_utf8_make_valid(text, (gssize)strnlen(text, MAX_TEXT_BYTES)));
}

G_GNUC_PRINTF(2, 3)
static void report(const tmk_module_agent *agent, const char *format, ...)
{
    GString *reports = ((const runner *)agent)->reports;
    va_list arguments;
    va_start(arguments, format);
    if (reports->len < MAX_TEXT_BYTES) {
        g_string_append(reports, reports->len > 0 ? ". " : "");
        g_string_append_vprintf(reports, format, arguments);
    }
    va_end(arguments);
}

G_GNUC_PRINTF(2, 3)
static void log_line(G_GNUC_UNUSED const tmk_module_agent *agent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tmk_module_send(TMK_MODULE_SOCKET, TMK_MODULE_MESSAGE_LOG, new_text(text));
}

/* One for each reading is enough: the same mistake tends to be made for every tile. */
G_GNUC_PRINTF(2, 3)
static void complain(runner *self, const char *format, ...)
{
    if (!self->has_complained) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *text = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        report(&self->agent, "%s, which is left out; mend the module", text);
        self->has_complained = true;
    }
}

static void begin_tile(const tmk_module_agent *agent, const char *name, uint64_t identity)
{
    runner *self = (runner *)agent;
    self->tile_refused = true;
    if (name == NULL || strlen(name) > TMK_MAX_NAME_BYTES || !g_utf8_validate(name, -1, NULL)) {
        complain(self, "it gave a tile without a name of at most %d bytes of UTF-8",
                 TMK_MAX_NAME_BYTES);
    } else if (g_hash_table_size(self->tile_names) == TMK_MAX_TILES) {
        complain(self, "it gave a tile past the limit of %d", TMK_MAX_TILES);
    } else if (!g_hash_table_add(self->tile_names, g_strdup(name))) {
        complain(self, "it gave a second tile '%s'", name);
    } else {
        g_variant_builder_add(&self->tiles, "(st)", name, identity);
        self->tile_refused = false;
    }
}

static void set_cell(runner *self, uint32_t index, uint32_t type, uint64_t bits, bool negative)
{
    if (index >= self->module.stream_count) {
        complain(self, "it has %u streams and set a value for number %u", self->module.stream_count,
                 index);
        return;
    }
    const tmk_module_stream *stream = &self->module.streams[index];
    if (stream->type != type) {
        complain(self, "it set a value of the wrong type for '%s'", stream->name);
    } else if (stream->kind == TMK_MODULE_CUMULATIVE && negative) {
        complain(self, "it set a negative total for '%s'", stream->name);
    } else if (self->cells->len == MAX_CELLS) {
        complain(self, "it set a value past the limit of %d", MAX_CELLS);
    } else if (!self->tile_refused) {
        if (g_hash_table_size(self->tile_names) == 0) {
            begin_tile(&self->agent, "", 0);
        }
        tmk_module_cell cell = {g_hash_table_size(self->tile_names) - 1, index, bits};
        g_array_append_val(self->cells, cell);
    }
}

static void set_int(const tmk_module_agent *agent, uint32_t stream, int64_t value)
{
    set_cell((runner *)agent, stream, TMK_MODULE_INT, (uint64_t)value, value < 0);
}

static void set_double(const tmk_module_agent *agent, uint32_t stream, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    set_cell((runner *)agent, stream, TMK_MODULE_DOUBLE, bits, value < 0);
}

static void begin_call(runner *self)
{
    g_string_truncate(self->reports, 0);
    g_hash_table_remove_all(self->tile_names);
    g_variant_builder_clear(&self->tiles);
    g_variant_builder_init(&self->tiles, G_VARIANT_TYPE("a(st)"));
    g_array_set_size(self->cells, 0);
    self->tile_refused = self->has_complained = false;
}

static void send_failure(int status, const char *reason)
{
    tmk_module_send(TMK_MODULE_SOCKET, TMK_MODULE_MESSAGE_FAILED,
                    g_variant_new("(i@s)", status, new_text(reason)));
}

static bool call(runner *self, const char *name, int (*function)(const tmk_module_agent *))
{
    begin_call(self);
    int status = function != NULL ? function(&self->agent) : TMK_MODULE_OK;
    if (status != TMK_MODULE_OK) {
        if (self->reports->len == 0) {
            report(&self->agent, "its `%s` gave status %d and reported no reason", name, status);
        }
        send_failure(status, self->reports->str);
    }
    return status == TMK_MODULE_OK;
}

static GVariant *describe(const tmk_module *module)
{
    static const tmk_stream_kind kinds[] = {[TMK_MODULE_GAUGE] = TMK_GAUGE,
                                            [TMK_MODULE_CUMULATIVE] = TMK_CUMULATIVE,
                                            [TMK_MODULE_DELTA] = TMK_DELTA};
    GVariantBuilder streams;
    g_variant_builder_init(&streams, G_VARIANT_TYPE("a(sssub)"));
    for (size_t i = 0; i < module->stream_count; i++) {
        const tmk_module_stream *stream = &module->streams[i];
        g_variant_builder_add(&streams, "(s@s@sub)", stream->name, new_text(stream->unit),
                              new_text(stream->help), kinds[stream->kind],
                              stream->type == TMK_MODULE_DOUBLE);
    }
    return g_variant_new("(@s@sa(sssub))", new_text(module->help), new_text(module->tile_title),
                         &streams);
}

static bool serve_reading(runner *self)
{
    tmk_module_message kind;
    g_autoptr(GVariant) request = tmk_module_receive(TMK_MODULE_SOCKET, INT64_MAX, &kind, NULL);
    if (request == NULL || !call(self, "read", self->module.read)) {
        return false;
    }
    if (g_hash_table_size(self->tile_names) == 0 && self->reports->len == 0) {
        report(&self->agent, "the module found nothing to measure");
    }
    GVariant *cells = g_variant_new_fixed_array(G_VARIANT_TYPE("(uut)"), self->cells->data,
                                                self->cells->len, sizeof(tmk_module_cell));
    return tmk_module_send(
        TMK_MODULE_SOCKET, TMK_MODULE_MESSAGE_READING,
        g_variant_new("(@sa(st)@a(uut))", new_text(self->reports->str), &self->tiles, cells));
}

static void serve(runner *self)
{
    if (!call(self, "open", self->module.open)) {
        return;
    }
    tmk_module_send(TMK_MODULE_SOCKET, TMK_MODULE_MESSAGE_OPENED, describe(&self->module));
    while (serve_reading(self)) {
    }
    if (self->module.close != NULL) {
        begin_call(self);
        self->module.close(&self->agent);
    }
}

/* A module that hangs must not outlive an agent that was killed, nor must what it started. */
static void *end_with_the_agent(G_GNUC_UNUSED void *data)
{
    while (poll(&(struct pollfd){.fd = TMK_MODULE_SOCKET, .events = POLLRDHUP}, 1, -1) <= 0) {
    }
    g_usleep(CLOSING_US);
    kill(-getpid(), SIGKILL); /* The agent made this process the leader of a group. */
    _exit(TMK_EXIT_FAILURE);
}

/* With capabilities or set-user-id on the agent's file, any user could have them by way of a module
 * of their own. */
static bool drop_what_the_file_gave(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return getauxval(AT_SECURE) == 0 || (setresgid(getgid(), getgid(), getgid()) == 0 &&
                                         setresuid(getuid(), getuid(), getuid()) == 0 &&
                                         syscall(SYS_capset, &header, none) == 0);
}

bool tmk_module_runner_is_asked_for(char **argv)
{
    return g_strv_length(argv) == 4 && g_str_equal(argv[1], TMK_MODULE_PROCESS_FLAG);
}

int tmk_module_runner_main(char **argv)
{
    if (!drop_what_the_file_gave() || fcntl(TMK_MODULE_SOCKET, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("telemark-agent: " TMK_MODULE_PROCESS_FLAG " is the agent's own; use --module-dir\n",
              stderr);
        return TMK_EXIT_USAGE;
    }
    prctl(PR_SET_NAME, "telemark-module");
    g_thread_unref(g_thread_new("watch", end_with_the_agent, NULL));
    /* Static, because the module's destructors run after this returns. */
    static runner self = {.agent = {.size = sizeof(tmk_module_agent),
                                    .tile = begin_tile,
                                    .set_int = set_int,
                                    .set_double = set_double,
                                    .report = report,
                                    .log = log_line}};
    self.agent.root = argv[3];
    self.reports = g_string_new(NULL);
    self.tile_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self.cells = g_array_new(FALSE, FALSE, sizeof(tmk_module_cell));
    g_autoptr(GError) error = NULL;
    if (tmk_module_load(argv[2], &self.module, &error)) {
        serve(&self);
    } else {
        send_failure(TMK_MODULE_UNAVAILABLE, error->message);
    }
    return TMK_EXIT_OK;
}
