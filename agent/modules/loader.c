#include "agent/modules/loader.h"

#include "schema/limits.h"

#include <dlfcn.h>

#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))

/* As version 1 began. These stay when the structs grow. */
#define FIRST_MODULE_SIZE END_OF(tmk_module, close)
#define FIRST_STREAM_SIZE END_OF(tmk_module_stream, type)

#define MAX_STRUCT_SIZE 4096
#define MAX_NAME_BYTES 64

bool tmk_module_is_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return g_ascii_islower(name[0]) && name[length] == '\0' && length <= MAX_NAME_BYTES;
}

static bool check_stream(const tmk_module_stream *stream, size_t index, GHashTable *names,
                         GError **error)
{
    const char *name = stream->name != NULL ? stream->name : "";
    if (!tmk_module_is_name(name)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "stream %zu is named '%.80s'; use " TMK_MODULE_NAME_RULE, index, name);
    }
    if (!g_hash_table_add(names, (void *)name)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "two streams are named '%s'; rename one",
                        name);
    }
    if (stream->kind > TMK_MODULE_DELTA || stream->type > TMK_MODULE_DOUBLE) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "stream '%s' has a kind or type that this agent lacks; use those of "
                        "telemark_module.h, or upgrade the agent",
                        name);
    }
    return true;
}

static bool copy_streams(const tmk_module *given, tmk_module *module, GError **error)
{
    if (given->streams == NULL || given->stream_count == 0 ||
        given->stream_count > TMK_MAX_STREAMS) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "it has %u streams; give it 1 to %d",
                        given->streams != NULL ? given->stream_count : 0, TMK_MAX_STREAMS);
    }
    tmk_module_stream *streams = g_new0(tmk_module_stream, given->stream_count);
    module->streams = streams;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < given->stream_count; i++) {
        memcpy(&streams[i], (const char *)given->streams + i * given->stream_size,
               MIN(given->stream_size, sizeof *streams));
        if (!check_stream(&streams[i], i, names, error)) {
            return false;
        }
    }
    return true;
}

static bool copy_module(const tmk_module *given, tmk_module *module, GError **error)
{
    if (given == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "tmk_module_describe gave NULL; make it give a tmk_module");
    }
    if (given->version > TMK_MODULE_VERSION) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "it has interface version %u and this agent has %d; upgrade the agent, or "
                        "build the module with this agent's telemark_module.h",
                        given->version, TMK_MODULE_VERSION);
    }
    if (given->version == 0 || given->size < FIRST_MODULE_SIZE || given->size > MAX_STRUCT_SIZE ||
        given->stream_size < FIRST_STREAM_SIZE || given->stream_size > MAX_STRUCT_SIZE) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "its version or sizes are not set; begin its tmk_module with "
                        "TMK_MODULE_HEADER");
    }
    memcpy(module, given, MIN(given->size, sizeof *module));
    module->streams = NULL;
    if (module->read == NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "it has no `read` function; give it one");
    }
    return copy_streams(given, module, error);
}

bool tmk_module_load(const char *path, tmk_module *module, GError **error)
{
    *module = (tmk_module){0};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        const char *why = dlerror();
        if (g_str_has_prefix(why, path) && g_str_has_prefix(why + strlen(path), ": ")) {
            why += strlen(path) + 2;
        }
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "it cannot be loaded (%s); build it for this host with cc -shared -fPIC, "
                        "and install the libraries that it needs",
                        why);
    }
    const tmk_module *(*describe)(void) = dlsym(library, "tmk_module_describe");
    if (describe == NULL) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "it does not export tmk_module_describe; define that as telemark_module.h "
                        "declares it, or move the file out of --module-dir");
    }
    return copy_module(describe(), module, error);
}
