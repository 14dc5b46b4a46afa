#include "agent/identity.h"

#include "agent/sources/host.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "schema/limits.h"

#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    MAX_LABELS = 64
};

static bool is_plain_name(const char *text)
{
    g_autofree char *shown = tmk_text_for_terminal(text, -1);
    return strlen(text) <= TMK_MAX_NAME_BYTES && g_str_equal(shown, text);
}

const char *tmk_host_name_of(const tmk_options *options)
{
    const char *name = tmk_options_text(options, "host");
    return *name != '\0' ? name : g_get_host_name();
}

bool tmk_check_host_name(const char *text, GError **error)
{
    if (g_str_equal(text, TMK_OWN_HOST)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "expected a name other than the collector's own");
    }
    return is_plain_name(text) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected at most %d bytes of UTF-8, with no control characters",
                    TMK_MAX_NAME_BYTES);
}

/* NULL unless it is a key and a value. */
static GStrv split_label(const char *item)
{
    g_auto(GStrv) pair = g_strsplit(item, "=", 2);
    bool valid = g_strv_length(pair) == 2 && *g_strstrip(pair[0]) != '\0' &&
                 is_plain_name(pair[0]) && is_plain_name(g_strstrip(pair[1]));
    return valid ? g_steal_pointer(&pair) : NULL;
}

bool tmk_check_labels(const char *text, GError **error)
{
    g_auto(GStrv) items = tmk_parse_list(text);
    if (g_strv_length(items) > MAX_LABELS) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "expected at most %d labels", MAX_LABELS);
    }
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **item = items; *item != NULL; item++) {
        g_auto(GStrv) pair = split_label(*item);
        if (pair == NULL) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "expected labels such as job=train,rack=7, each key and value at most "
                            "%d bytes of plain text",
                            TMK_MAX_NAME_BYTES);
        }
        if (!g_hash_table_add(keys, g_strdup(pair[0]))) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT, "the label '%s' is given twice; keep one",
                            pair[0]);
        }
    }
    return true;
}

static char *keep(tmk_identity *identity, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)MIN(strlen(text), TMK_MAX_NAME_BYTES));
    return g_string_chunk_insert(identity->texts, valid);
}

static void add_labels(tmk_identity *identity, const char *const *items)
{
    for (; *items != NULL; items++) {
        g_auto(GStrv) pair = split_label(*items);
        Telemark__V1__Label *label = g_new(Telemark__V1__Label, 1);
        telemark__v1__label__init(label);
        label->key = keep(identity, pair[0]);
        label->value = keep(identity, pair[1]);
        g_ptr_array_add(identity->labels, label);
    }
    identity->host_info.n_labels = identity->labels->len;
    identity->host_info.labels = (Telemark__V1__Label **)identity->labels->pdata;
}

/* The value of the first line "KEY : VALUE", or NULL. The caller frees it. */
static char *find_cpu_fact(const char *cpuinfo, const char *key)
{
    g_autofree char *pattern = g_strdup_printf("^%s[ \t]*: *(.+)$", key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, cpuinfo, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Arm's kernels give numbers in place of a name. */
static char *read_cpu_model(const tmk_host *host)
{
    g_autofree char *cpuinfo = tmk_host_read_once(host, "proc/cpuinfo", NULL);
    if (cpuinfo == NULL) {
        return g_strdup("");
    }
    g_autofree char *name = find_cpu_fact(cpuinfo, "model name");
    g_autofree char *maker = find_cpu_fact(cpuinfo, "CPU implementer");
    g_autofree char *part = find_cpu_fact(cpuinfo, "CPU part");
    if (name == NULL && maker != NULL && part != NULL) {
        return g_strdup_printf("Arm implementer %s part %s", maker, part);
    }
    return g_strdup(name != NULL ? name : "");
}

uint32_t tmk_identity_count_cpus(const tmk_identity *identity)
{
    g_autoptr(tmk_host) host = tmk_host_new(identity->root);
    tmk_cpu_set online = {0};
    return tmk_host_online_cpus(host, &online, NULL) ? tmk_cpu_set_count(&online) : 0;
}

static void describe_host(tmk_identity *identity, const tmk_options *options)
{
    g_autoptr(tmk_host) host = tmk_host_new(tmk_options_text(options, "root"));
    struct utsname system = {0};
    uname(&system);
    g_autofree char *model = read_cpu_model(host);
    g_autofree char *kernel = tmk_host_read_once(host, "proc/sys/kernel/osrelease", NULL);
    identity->root = keep(identity, tmk_options_text(options, "root"));

    Telemark__V1__HostInfo *info = &identity->host_info;
    telemark__v1__host_info__init(info);
    info->cpu_model = keep(identity, model);
    info->kernel = keep(identity, kernel != NULL ? kernel : system.release);
    info->architecture = keep(identity, system.machine);
    info->cpus = tmk_identity_count_cpus(identity);
    info->agent_version = keep(identity, TMK_VERSION);
    info->publish_interval_ns = tmk_options_int(options, "publish-interval");
    add_labels(identity, tmk_options_list(options, "labels"));
}

tmk_identity *tmk_identity_new(const tmk_options *options, const tmk_state *state)
{
    tmk_identity *identity = g_new0(tmk_identity, 1);
    identity->texts = g_string_chunk_new(256);
    identity->labels = g_ptr_array_new_with_free_func(g_free);
    memcpy(identity->agent_id, state->agent_id, TMK_UUID_BYTES);

    Telemark__V1__Origin *origin = &identity->origin;
    telemark__v1__origin__init(origin);
    origin->agent_id = (ProtobufCBinaryData){TMK_UUID_BYTES, identity->agent_id};
    origin->run_id = (uint64_t)g_random_int() << 32 | g_random_int();
    origin->host = keep(identity, tmk_host_name_of(options));
    origin->started_wall = state->started_wall_ns;
    origin->started = tmk_clock_boot_ns();
    /* It names the boot clock that stamps the batches, so --root has no say in it. */
    if (tmk_read_uuid("/proc/sys/kernel/random/boot_id", identity->boot_id)) {
        origin->boot_id = (ProtobufCBinaryData){TMK_UUID_BYTES, identity->boot_id};
    }
    origin->seat = XXH3_64bits_withSeed(identity->boot_id, TMK_UUID_BYTES, state->seat);
    describe_host(identity, options);
    return identity;
}

void tmk_identity_free(tmk_identity *identity)
{
    g_ptr_array_unref(identity->labels);
    g_string_chunk_free(identity->texts);
    g_free(identity);
}
