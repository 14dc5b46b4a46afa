#include "perf/resolve.h"

#include "perf/names.h"
#include "perf/terms.h"

#include <string.h>

#define MODIFIERS "ukhGH"
#define PERF_ONLY_MODIFIERS "pPSDWebI"
#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

typedef struct {
    const tmk_perf_kernel *kernel;
    const GPtrArray *pmus;
    tmk_perf_resolved *result;
    bool renamed; /* By "name=". */
} event_resolver;

void tmk_perf_event_clear(tmk_perf_event *event)
{
    g_clear_pointer(&event->name, g_free);
    g_clear_pointer(&event->unit, g_free);
    g_clear_error(&event->missing);
}

void tmk_perf_resolved_clear(tmk_perf_resolved *resolved)
{
    tmk_perf_event_clear(&resolved->event);
    g_clear_pointer(&resolved->codes, g_array_unref);
}

static bool consists_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static void replace(char **place, const char *text)
{
    g_free(*place);
    *place = g_strdup(text);
}

static void add_code(event_resolver *resolver, const tmk_perf_pmu *pmu, bool core, uint32_t type,
                     const uint64_t config[3])
{
    tmk_perf_code code = {
        .pmu = pmu,
        .core = core,
        .attr = {.type = type, .config = config[0], .config1 = config[1], .config2 = config[2]}};
    g_array_append_val(resolver->result->codes, code);
}

/* Left to itself, the kernel puts a generic event on one kind of core, and it reads 0 on others. */
static void add_core_code(event_resolver *resolver, const tmk_perf_pmu *pmu,
                          const tmk_perf_name *name)
{
    uint32_t type = name->type;
    uint64_t config[3] = {name->config};
    if (tmk_perf_pmus_count_cores(resolver->pmus) > 1) {
        if (type == PERF_TYPE_RAW) {
            type = pmu->type;
        } else {
            config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
        }
    }
    add_code(resolver, pmu, true, type, config);
}

static void resolve_known(event_resolver *resolver, const tmk_perf_name *name)
{
    tmk_perf_resolved *result = resolver->result;
    replace(&result->event.name, name->spelling);
    replace(&result->event.unit, name->unit != NULL ? name->unit : "");
    result->event.help = name->help;
    result->ratio = name->ratio;
    bool core = name->type != PERF_TYPE_SOFTWARE;
    for (size_t i = 0; core && i < resolver->pmus->len; i++) {
        const tmk_perf_pmu *pmu = resolver->pmus->pdata[i];
        if (pmu->core) {
            add_core_code(resolver, pmu, name);
        }
    }
    if (result->codes->len == 0) {
        add_code(resolver, NULL, core, name->type, (uint64_t[3]){name->config});
    }
}

/* Memory controllers count in "MiB" and energy meters in "Joules", where the other sources have
 * "bytes" and "joules". */
static void set_unit(tmk_perf_event *event, const tmk_perf_terms *terms)
{
    bool mebibytes = g_strcmp0(terms->unit, "MiB") == 0;
    bool joules = g_strcmp0(terms->unit, "Joules") == 0;
    event->scale = (terms->scale != 0 ? terms->scale : 1) * (mebibytes ? 1 << 20 : 1);
    if (terms->unit != NULL) {
        replace(&event->unit, mebibytes ? "bytes" : joules ? "joules" : terms->unit);
    }
}

static bool resolve_on_pmu(event_resolver *resolver, const tmk_perf_pmu *pmu, const char *text,
                           GError **error)
{
    tmk_perf_event *event = &resolver->result->event;
    g_auto(tmk_perf_terms) terms = {0};
    g_autoptr(GError) problem = NULL;
    if (!tmk_perf_terms_parse(resolver->kernel, pmu, text, &terms, &problem)) {
        tmk_perf_name name; /* Such as cpu_atom/cycles/, which sysfs may spell otherwise. */
        if (!pmu->core || !tmk_perf_name_find(text, &name) || name.type == PERF_TYPE_SOFTWARE) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        add_core_code(resolver, pmu, &name);
        return true;
    }
    set_unit(event, &terms);
    if (terms.name != NULL) {
        replace(&event->name, terms.name);
        resolver->renamed = true;
    }
    add_code(resolver, pmu, pmu->core, pmu->type, terms.config);
    return true;
}

static void note_missing_pmu(event_resolver *resolver, const char *name)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (size_t i = 0; i < resolver->pmus->len; i++) {
        g_ptr_array_add(known, ((tmk_perf_pmu *)resolver->pmus->pdata[i])->name);
    }
    g_autofree char *mend = tmk_perf_suggest(name, known);
    g_set_error(&resolver->result->event.missing, TMK_ERROR, TMK_NOT_FOUND,
                "this host has no PMU named '%s'; %s", name, mend);
}

static bool resolve_terms(event_resolver *resolver, const char *pmu_name, const char *terms,
                          GError **error)
{
    if (*pmu_name == '\0' || *terms == '\0') {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "write a PMU and its terms, such as cpu/event=0x3c/");
    }
    for (size_t i = 0; i < resolver->pmus->len; i++) {
        const tmk_perf_pmu *pmu = resolver->pmus->pdata[i];
        if (tmk_perf_pmu_matches(pmu, pmu_name) && !resolve_on_pmu(resolver, pmu, terms, error)) {
            return false;
        }
    }
    if (resolver->result->codes->len == 0) {
        note_missing_pmu(resolver, pmu_name);
    }
    return true;
}

/* An alias with no PMU before it is counted on every PMU that has it. */
static bool resolve_alias(event_resolver *resolver, const char *text, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new_with_free_func(g_free);
    tmk_perf_names_list(known);
    for (size_t i = 0; i < resolver->pmus->len; i++) {
        const tmk_perf_pmu *pmu = resolver->pmus->pdata[i];
        GPtrArray *aliases = g_ptr_array_new_with_free_func(g_free);
        tmk_perf_pmu_aliases(resolver->kernel, pmu, aliases);
        const char *alias = tmk_perf_find_name(aliases, text);
        g_ptr_array_extend_and_steal(known, aliases);
        if (alias != NULL) {
            replace(&resolver->result->event.name, alias);
            if (!resolve_on_pmu(resolver, pmu, alias, error)) {
                return false;
            }
        }
    }
    if (resolver->result->codes->len == 0 && strchr(text, '.') != NULL) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the vendors' names that are built into perf are not known; write the "
                        "terms that `perf list --details` gives, as in cpu/event=0xc2,umask=1/");
    }
    if (resolver->result->codes->len == 0) {
        g_autofree char *mend = tmk_perf_suggest(text, known);
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "this host knows no such event; %s", mend);
    }
    return true;
}

static void resolve_tracepoint(event_resolver *resolver, const char *system, const char *name)
{
    tmk_perf_event *event = &resolver->result->event;
    event->help = "Hits of a kernel tracepoint";
    g_autofree char *text =
        tmk_perf_kernel_read(resolver->kernel, "sys/kernel/tracing/events/%s/%s/id", system, name);
    guint64 id;
    if (text != NULL && g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &id, NULL)) {
        add_code(resolver, NULL, false, PERF_TYPE_TRACEPOINT, (uint64_t[3]){id});
    } else {
        g_set_error(&event->missing, TMK_ERROR, TMK_NOT_FOUND,
                    "no such tracepoint can be read under /sys/kernel/tracing; check its name, "
                    "and that tracefs is mounted there and open to this user");
    }
}

/* `body` is an event without its modifiers. It is cut in place. */
static bool resolve_body(event_resolver *resolver, char *body, GError **error)
{
    char *slash = strchr(body, '/');
    char *colon = strchr(body, ':');
    tmk_perf_name name;
    if (slash != NULL) {
        *slash = '\0';
        slash[strlen(slash + 1)] = '\0'; /* The closing one. */
        return resolve_terms(resolver, body, slash + 1, error);
    }
    if (colon != NULL) {
        *colon = '\0';
        if (!consists_of(body, WORD_CHARACTERS) || !consists_of(colon + 1, WORD_CHARACTERS)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "write one tracepoint as system:name, such as sched:sched_switch");
        }
        resolve_tracepoint(resolver, body, colon + 1);
        return true;
    }
    if (tmk_perf_name_find(body, &name)) {
        resolve_known(resolver, &name);
        return true;
    }
    return resolve_alias(resolver, body, error);
}

/* The length of the event without its modifiers. */
static size_t measure_body(const char *text)
{
    const char *slash = strchr(text, '/');
    if (slash != NULL) {
        return (size_t)(strchr(slash + 1, '/') + 1 - text); /* The list's splitter paired them. */
    }
    const char *colon = strrchr(text, ':');
    if (colon == NULL) {
        return strlen(text);
    }
    g_autofree char *before = g_strndup(text, (size_t)(colon - text));
    tmk_perf_name name;
    bool modifiers = consists_of(colon + 1, MODIFIERS PERF_ONLY_MODIFIERS) ||
                     strchr(before, ':') != NULL || tmk_perf_name_find(before, &name);
    return strlen(modifiers ? before : text);
}

static void apply_modifiers(const char *modifiers, struct perf_event_attr *attr)
{
    if (strpbrk(modifiers, "ukh") != NULL) {
        attr->exclude_user = strchr(modifiers, 'u') == NULL;
        attr->exclude_kernel = strchr(modifiers, 'k') == NULL;
        attr->exclude_hv = strchr(modifiers, 'h') == NULL;
    }
    if (strpbrk(modifiers, "GH") != NULL) {
        attr->exclude_guest = strchr(modifiers, 'G') == NULL;
        attr->exclude_host = strchr(modifiers, 'H') == NULL;
    }
}

static bool modify(event_resolver *resolver, const char *modifiers, GError **error)
{
    if (!consists_of(modifiers, MODIFIERS)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "'%s' is not among the modifiers; use u (user), k (kernel), "
                        "h (hypervisor), G (guest) or H (host)",
                        modifiers + strspn(modifiers, MODIFIERS));
    }
    tmk_perf_resolved *result = resolver->result;
    for (size_t i = 0; i < result->codes->len; i++) {
        apply_modifiers(modifiers, &g_array_index(result->codes, tmk_perf_code, i).attr);
    }
    result->event.modified = strpbrk(modifiers, "ukh") != NULL;
    if (*modifiers != '\0' && !resolver->renamed) {
        g_autofree char *body = result->event.name;
        result->event.name =
            g_strconcat(body, g_str_has_suffix(body, "/") ? "" : ":", modifiers, NULL);
    }
    return true;
}

bool tmk_perf_resolve(const tmk_perf_kernel *kernel, const GPtrArray *pmus, const char *text,
                      const char *group_modifiers, tmk_perf_resolved *resolved, GError **error)
{
    size_t length = measure_body(text);
    g_autofree char *body = g_strndup(text, length);
    g_autofree char *modifiers =
        g_strconcat(text + length + (text[length] == ':'), group_modifiers, NULL);
    resolved->codes = g_array_new(FALSE, FALSE, sizeof(tmk_perf_code));
    resolved->event = (tmk_perf_event){
        .name = g_strdup(body), .help = "An event of a PMU", .unit = g_strdup(""), .scale = 1};
    event_resolver resolver = {.kernel = kernel, .pmus = pmus, .result = resolved};
    if (!resolve_body(&resolver, body, error) || !modify(&resolver, modifiers, error)) {
        return false;
    }
    size_t name_bytes = strlen(resolved->event.name);
    if (name_bytes == 0 || name_bytes > TMK_PERF_MAX_NAME_BYTES) {
        return tmk_fail(
            error, TMK_INVALID_ARGUMENT,
            "its name must have 1 to %d bytes; give one with name=", TMK_PERF_MAX_NAME_BYTES);
    }
    return true;
}
