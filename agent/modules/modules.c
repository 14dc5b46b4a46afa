#include "agent/modules/modules.h"

#include "agent/modules/loader.h"
#include "agent/modules/source.h"

#include <dirent.h>
#include <errno.h>

#define SUFFIX ".so"
#define MAX_MODULES 64

/* In the order of tmk_log_level. */
static const char *const levels[] = {"error", "warn", "info", "debug", "trace", NULL};

const tmk_option tmk_module_options[] = {
    {.name = "module-dir",
     .placeholder = "DIR|off",
     .help = "Each NAME.so in this folder is the source NAME. Empty: lib/telemark/modules beside "
             "the agent's bin folder"},
    {.name = "module-log-level",
     .type = TMK_OPTION_ENUM,
     .initial = "debug",
     .choices = levels,
     .placeholder = "LEVEL",
     .help = "The level at which to log the loading of modules, and their own messages"},
    {0},
};

/* Words of --sources, rows of --doctor, and sources and spaces that are not in tmk_sources. */
static const char *const reserved[] = {"all",   "default", "none",      "process",  "sched", "sdk",
                                       "state", "agent",   "collector", "telemark", "stats", NULL};

static size_t first_module; /* In tmk_sources. */

static char *default_folder(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(program != NULL ? program : "/usr/bin/agent");
    return g_canonicalize_filename(TMK_MODULES_FROM_BIN, bin);
}

static void add(const tmk_options *options, const char *name, const char *path, const char *refusal)
{
    tmk_module_source *module = tmk_module_source_new(name, path);
    module->refusal = g_intern_string(refusal);
    module->log_level = (tmk_log_level)tmk_options_int(options, "module-log-level");
    module->timeout_ns = tmk_options_int(options, "source-timeout");
    tmk_sources_add(&module->source);
}

static const char *refusal_of(const char *name)
{
    if (!tmk_module_is_name(name)) {
        return "its name is not that of a source; before " SUFFIX " use " TMK_MODULE_NAME_RULE;
    }
    if (tmk_source_find(name) != NULL || g_strv_contains(reserved, name)) {
        return "the agent has its own use for that name; rename the file";
    }
    return NULL;
}

static void add_file(const tmk_options *options, const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autofree char *name = g_strndup(file, strlen(file) - strlen(SUFFIX));
    const char *refusal = refusal_of(name);
    g_autofree char *shown = g_utf8_make_valid(file, -1);
    g_autofree char *label = g_strconcat("module:", shown, NULL);
    add(options, refusal == NULL ? name : label, path, refusal);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_folder(const tmk_options *options, const char *folder, bool must_exist)
{
    tmk_log_level level = (tmk_log_level)tmk_options_int(options, "module-log-level");
    tmk_log(level, "looking for modules in %s", folder);
    g_autofree struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_name);
    if (count < 0 && (must_exist || errno != ENOENT)) {
        g_autofree char *refusal =
            g_strdup_printf("cannot list it: %s; check --module-dir", g_strerror(errno));
        add(options, "module:dir", folder, refusal);
    }
    for (int i = 0, found = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        size_t length = strlen(entry->d_name);
        if (length <= strlen(SUFFIX) || !g_str_has_suffix(entry->d_name, SUFFIX)) {
            tmk_log(level, "%s is no module: its name does not end with " SUFFIX, entry->d_name);
        } else if (++found <= MAX_MODULES) {
            add_file(options, folder, entry->d_name);
        } else if (found == MAX_MODULES + 1) {
            add(options, "module:dir", folder,
                "only its first " G_STRINGIFY(MAX_MODULES) " modules are used; remove some");
        }
    }
}

void tmk_modules_find(const tmk_options *options)
{
    while (tmk_sources[first_module] != NULL) {
        first_module++;
    }
    const char *given = tmk_options_text(options, "module-dir");
    if (g_ascii_strcasecmp(given, "off") != 0) {
        g_autofree char *folder = *given != '\0' ? g_strdup(given) : default_folder();
        add_folder(options, folder, *given != '\0');
    }
}

void tmk_modules_bar_unplanned(const tmk_plan *plan)
{
    for (size_t i = first_module; i < plan->source_count; i++) {
        tmk_module_source *module = (tmk_module_source *)plan->sources[i].source;
        if (!plan->sources[i].enabled && module->refusal == NULL) {
            module->refusal = "it was not in --sources when the agent started, so it is not "
                              "loaded; add it there and restart the agent";
        }
    }
}
