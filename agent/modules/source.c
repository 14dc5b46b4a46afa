#include "agent/modules/source.h"

#include "agent/modules/include/telemark_module.h"
#include "agent/modules/process.h"
#include "agent/modules/trust.h"
#include "base/clock.h"
#include "base/values.h"

/* In units of --source-timeout. A module is stuck after one, but a driver may take long to start,
 * so it is killed only much later. */
#define KILL_AFTER_TIMEOUTS 15
#define REST_TIMEOUTS 5

#define ABSENT_RETRY_NS (5 * TMK_MINUTE)
#define MAX_LOG_LINES 100 /* In one call. */

typedef struct {
    const tmk_module_source *module;
    tmk_module_process process;
    GVariant *description; /* Holds the strings of the fields. */
    tmk_field *fields;
} running;

static void free_running(running *self)
{
    g_free(tmk_module_process_stop(&self->process, false));
    g_clear_pointer(&self->description, g_variant_unref);
    g_free(self->fields);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(running, free_running)

static void fail_as_told(running *self, tmk_source_context *context, GVariant *failure,
                         GError **error)
{
    int status;
    const char *reason;
    g_variant_get(failure, "(i&s)", &status, &reason);
    g_free(tmk_module_process_stop(&self->process, true));
    if (status == TMK_MODULE_ABSENT) {
        context->rest_ns = ABSENT_RETRY_NS;
        context->absent = true;
        tmk_fail(error, TMK_NOT_FOUND, "%s", reason);
    } else {
        tmk_fail(error, status == TMK_MODULE_UNAVAILABLE ? TMK_FAILED_PRECONDITION : TMK_INTERNAL,
                 "%s: %s", self->module->path, reason);
    }
}

static void fail_unanswered(running *self, tmk_source_context *context, const char *step,
                            const GError *cause, GError **error)
{
    g_autofree char *end = tmk_module_process_stop(&self->process, true);
    g_autofree char *limit = tmk_print_duration(KILL_AFTER_TIMEOUTS * self->module->timeout_ns);
    const char *path = self->module->path;
    context->rest_ns = REST_TIMEOUTS * self->module->timeout_ns;
    if (tmk_error_code(cause) == TMK_DEADLINE_EXCEEDED) {
        tmk_fail(error, TMK_DEADLINE_EXCEEDED,
                 "%s: it hung for %s while %s, and was killed; look for a hung device, or raise "
                 "--source-timeout",
                 path, limit, step);
    } else if (tmk_error_code(cause) == TMK_UNAVAILABLE && end != NULL) {
        tmk_fail(error, TMK_INTERNAL, "%s: its process %s while %s; mend or remove the module",
                 path, end, step);
    } else {
        tmk_fail(error, TMK_INTERNAL,
                 "%s: it closed or wrote to the agent's descriptor %d while %s; mend or remove the "
                 "module",
                 path, TMK_MODULE_SOCKET, step);
    }
}

/* After a failure the process has ended. The caller owns the result. */
static GVariant *await(running *self, tmk_source_context *context, tmk_module_message wanted,
                       GError **error)
{
    const tmk_module_source *module = self->module;
    int64_t deadline_ns = tmk_clock_boot_ns() + KILL_AFTER_TIMEOUTS * module->timeout_ns;
    for (size_t lines = 0;; lines++) {
        g_autoptr(GError) cause = NULL;
        tmk_module_message kind;
        g_autoptr(GVariant) body =
            tmk_module_receive(self->process.socket, deadline_ns, &kind, &cause);
        if (body != NULL && kind == wanted) {
            return g_steal_pointer(&body);
        }
        if (body != NULL && kind == TMK_MODULE_MESSAGE_FAILED) {
            fail_as_told(self, context, body, error);
            return NULL;
        }
        if (body == NULL || kind != TMK_MODULE_MESSAGE_LOG) {
            const char *step = wanted == TMK_MODULE_MESSAGE_OPENED ? "opening" : "reading";
            fail_unanswered(self, context, step, cause, error);
            return NULL;
        }
        if (lines <= MAX_LOG_LINES) {
            tmk_log(module->log_level, "module %s: %s", module->source.name,
                    lines < MAX_LOG_LINES ? g_variant_get_string(body, NULL)
                                          : "(this call's other lines are left out)");
        }
    }
}

static void adopt_description(running *self, tmk_source_context *context)
{
    g_autoptr(GVariant) streams = NULL;
    g_variant_get(self->description, "(&s&s@a(sssub))", &context->help, &context->tile_title,
                  &streams);
    context->field_count = g_variant_n_children(streams);
    context->fields = self->fields = g_new0(tmk_field, context->field_count);
    for (size_t i = 0; i < context->field_count; i++) {
        tmk_stream *stream = &self->fields[i].stream;
        guint32 kind;
        gboolean real;
        g_variant_get_child(streams, i, "(&s&s&sub)", &stream->name, &stream->unit, &stream->help,
                            &kind, &real);
        stream->kind = (tmk_stream_kind)kind;
        stream->real = real;
        self->fields[i].is_signed = stream->kind != TMK_CUMULATIVE;
    }
}

static bool open_module(tmk_source_context *context, GError **error)
{
    const tmk_module_source *module = (const tmk_module_source *)context->source;
    if (module->refusal != NULL) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION, "%s: %s", module->path, module->refusal);
    }
    g_autoptr(running) self = g_new0(running, 1);
    self->module = module;
    g_autofree char *path = tmk_module_trusted_path(module->path, error);
    if (path == NULL ||
        !tmk_module_process_start(&self->process, path, tmk_host_root(context->host), error)) {
        g_prefix_error(error, "%s: ", module->path);
        return false;
    }
    tmk_log(module->log_level, "module %s: loading %s in process %d", module->source.name, path,
            self->process.pid);
    self->description = await(self, context, TMK_MODULE_MESSAGE_OPENED, error);
    if (self->description == NULL) {
        return false;
    }
    adopt_description(self, context);
    tmk_log(module->log_level, "module %s: opened, with %zu streams", module->source.name,
            context->field_count);
    context->state = g_steal_pointer(&self);
    return true;
}

/* The cells come in the order of their tiles. A module can overwrite anything in its process, so
 * what was checked there is checked again where it is used as an index. */
static void fill_reading(GVariant *answer, const tmk_source_context *context, tmk_reading *reading)
{
    const char *reports;
    g_autoptr(GVariant) tiles = NULL;
    g_autoptr(GVariant) packed = NULL;
    g_variant_get(answer, "(&s@a(st)@a(uut))", &reports, &tiles, &packed);
    if (*reports != '\0') {
        tmk_reading_partial(reading, "%s", reports);
    }
    size_t count;
    const tmk_module_cell *cells = g_variant_get_fixed_array(packed, &count, sizeof *cells);
    size_t tile_count = g_variant_n_children(tiles);
    for (size_t t = 0, c = 0; t < tile_count; t++) {
        const char *name;
        guint64 identity;
        g_variant_get_child(tiles, t, "(&st)", &name, &identity);
        tmk_tile *tile = tmk_reading_tile(reading, name, strlen(name));
        tmk_tile_identify(tile, identity);
        for (; c < count && cells[c].tile == t && cells[c].stream < context->field_count; c++) {
            if (context->fields[cells[c].stream].stream.real) {
                double value;
                memcpy(&value, &cells[c].bits, sizeof value);
                tmk_tile_set_real(tile, cells[c].stream, value);
            } else {
                tmk_tile_set(tile, cells[c].stream, cells[c].bits);
            }
        }
    }
}

static bool read_module(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    running *self = context->state;
    /* If the process has gone, waiting for its answer says how. */
    tmk_module_send(self->process.socket, TMK_MODULE_MESSAGE_READ, g_variant_new("()"));
    g_autoptr(GVariant) answer = await(self, context, TMK_MODULE_MESSAGE_READING, error);
    if (answer == NULL) {
        return false;
    }
    fill_reading(answer, context, reading);
    return true;
}

static void close_module(tmk_source_context *context)
{
    running *self = context->state;
    tmk_log(self->module->log_level, "module %s: closing", self->module->source.name);
    free_running(self);
}

tmk_module_source *tmk_module_source_new(const char *name, const char *path)
{
    tmk_module_source *module = g_new(tmk_module_source, 1);
    *module = (tmk_module_source){.source = {.name = g_strdup(name),
                                             .help = g_strconcat("The module ", path, NULL),
                                             .may_hang = true,
                                             .reopens = true,
                                             .open = open_module,
                                             .read = read_module,
                                             .close = close_module},
                                  .path = g_strdup(path)};
    return module;
}
