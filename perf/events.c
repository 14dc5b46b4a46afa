/* Splits a list into events, and puts them in groups. */
#include "perf/events.h"

#include "perf/resolve.h"

#include <string.h>

typedef struct {
    const tmk_perf_kernel *kernel;
    tmk_perf_events *list;
    GHashTable *groups; /* From what a group's events have in common, to its number. */
} list_parser;

/* Cuts `text` at the commas that are outside slashes and braces, into an array that borrows it. */
static bool split(char *text, GPtrArray *items, GError **error)
{
    bool in_slashes = false;
    bool in_braces = false;
    char *start = text;
    for (char *at = text; *at != '\0'; at++) {
        if (*at == '/') {
            in_slashes = !in_slashes;
        } else if (*at == '{' || *at == '}') {
            if (in_slashes || in_braces == (*at == '{')) {
                return tmk_fail(error, TMK_INVALID_ARGUMENT,
                                "a '%c' is out of place in '%s'; write a group as {a,b}", *at,
                                start);
            }
            in_braces = !in_braces;
        } else if (*at == ',' && !in_slashes && !in_braces) {
            *at = '\0';
            g_ptr_array_add(items, g_strstrip(start));
            start = at + 1;
        }
    }
    if (in_slashes || in_braces) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "'%s' lacks its closing '%c'", start,
                        in_slashes ? '/' : '}');
    }
    g_ptr_array_add(items, g_strstrip(start));
    return true;
}

static unsigned number_group(list_parser *parser, const char *key)
{
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(parser->groups, key));
    if (number == 0) {
        number = g_hash_table_size(parser->groups) + 1;
        g_hash_table_insert(parser->groups, g_strdup(key), GUINT_TO_POINTER(number));
    }
    return number;
}

/* Software events take no counter, so they share a group and cost one read. The two halves of a
 * ratio share one so that both see the same moments. */
static char *describe_group(const tmk_perf_resolved *resolved, const tmk_perf_code *code,
                            const char *braces, size_t event)
{
    if (code->pmu == NULL && !code->core) {
        return g_strdup_printf("software %u %zu", code->attr.type, event / TMK_PERF_MAX_GROUP);
    }
    if (braces != NULL) {
        return g_strdup(braces);
    }
    if (resolved->ratio != 0) {
        const char *modifiers = strchr(resolved->event.name, ':');
        return g_strdup_printf("ratio %u%s", resolved->ratio, modifiers != NULL ? modifiers : "");
    }
    return g_strdup_printf("alone %zu", event);
}

static tmk_perf_plan *find_plan(tmk_perf_events *list, unsigned group, const tmk_perf_code *code)
{
    for (size_t i = 0; i < list->plan_count; i++) {
        if (list->plans[i].group == group && list->plans[i].pmu == code->pmu) {
            return &list->plans[i];
        }
    }
    list->plans = g_renew(tmk_perf_plan, list->plans, list->plan_count + 1);
    tmk_perf_plan *plan = &list->plans[list->plan_count++];
    *plan = (tmk_perf_plan){.pmu = code->pmu, .core = code->core, .group = group};
    return plan;
}

static bool plan_event(list_parser *parser, const tmk_perf_resolved *resolved, const char *braces,
                       GError **error)
{
    size_t event = parser->list->event_count;
    for (size_t i = 0; i < resolved->codes->len; i++) {
        const tmk_perf_code *code = &g_array_index(resolved->codes, tmk_perf_code, i);
        g_autofree char *key = describe_group(resolved, code, braces, event);
        tmk_perf_plan *plan = find_plan(parser->list, number_group(parser, key), code);
        if (plan->member_count == TMK_PERF_MAX_GROUP) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "a group holds at most %d events; split it", TMK_PERF_MAX_GROUP);
        }
        plan->members[plan->member_count++] = (tmk_perf_member){event, code->attr};
    }
    return true;
}

static bool is_listed(const tmk_perf_events *list, const char *name)
{
    for (size_t i = 0; i < list->event_count; i++) {
        if (strcmp(list->events[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* `braces` is the whole group that the event is in, or NULL. */
static bool add_event(list_parser *parser, const char *text, const char *braces,
                      const char *modifiers, GError **error)
{
    tmk_perf_events *list = parser->list;
    g_auto(tmk_perf_resolved) resolved = {0};
    if (!tmk_perf_resolve(parser->kernel, list->pmus, text, modifiers, &resolved, error)) {
        g_prefix_error(error, "event '%s': ", text);
        return false;
    }
    if (is_listed(list, resolved.event.name)) {
        if (braces == NULL && strstr(text, "name=") == NULL) {
            return true;
        }
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "'%s' is listed twice, and a name is one counter; put the events that "
                        "need it in one group, or give each its own name=",
                        resolved.event.name);
    }
    if (list->event_count == TMK_PERF_MAX_EVENTS) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "there are more than %d events; list fewer",
                        TMK_PERF_MAX_EVENTS);
    }
    if (!plan_event(parser, &resolved, braces, error)) {
        return false;
    }
    list->events = g_renew(tmk_perf_event, list->events, list->event_count + 1);
    list->events[list->event_count++] = resolved.event;
    resolved.event = (tmk_perf_event){0};
    return true;
}

static bool add_group(list_parser *parser, const char *braces, GError **error)
{
    const char *end = strchr(braces, '}');
    if (*braces != '{' || (end[1] != '\0' && end[1] != ':')) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "'%s' is not a group; write {a,b} or {a,b}:u, with commas between groups",
                        braces);
    }
    g_autofree char *inside = g_strndup(braces + 1, (size_t)(end - braces - 1));
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    if (!split(inside, items, error)) {
        return false;
    }
    const char *modifiers = end + 1 + (end[1] == ':');
    for (size_t i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        if (*item != '\0' && !add_event(parser, item, braces, modifiers, error)) {
            return false;
        }
    }
    return true;
}

static bool add_items(list_parser *parser, const GPtrArray *items, GError **error)
{
    for (size_t i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        bool added =
            *item == '\0' || (strchr(item, '{') != NULL ? add_group(parser, item, error)
                                                        : add_event(parser, item, NULL, "", error));
        if (!added) {
            return false;
        }
    }
    if (parser->list->event_count == 0) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the list of events is empty; name some, such as cycles,page-faults");
    }
    return true;
}

/* Names reach terminals and the store, so they are kept to what perf itself would take. */
static bool check_text(const char *text, GError **error)
{
    if (strlen(text) > TMK_PERF_MAX_LIST_BYTES) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the list of events is longer than %d bytes; list fewer",
                        TMK_PERF_MAX_LIST_BYTES);
    }
    for (const char *at = text; *at != '\0'; at++) {
        if (!g_ascii_isprint(*at) && !g_ascii_isspace(*at)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "byte %td of the list of events is 0x%02x; names are plain ASCII",
                            at - text + 1, (unsigned char)*at);
        }
    }
    return true;
}

tmk_perf_events *tmk_perf_events_parse(const tmk_perf_kernel *kernel, const char *text,
                                       GError **error)
{
    if (!check_text(text, error)) {
        return NULL;
    }
    g_autofree char *copy = g_strdelimit(g_strdup(text), "\t\n\f\r", ' ');
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(tmk_perf_events) list = g_new0(tmk_perf_events, 1);
    list->pmus = tmk_perf_pmus_find(kernel);
    list_parser parser = {.kernel = kernel, .list = list, .groups = groups};
    if (!split(copy, items, error) || !add_items(&parser, items, error)) {
        return NULL;
    }
    return g_steal_pointer(&list);
}

void tmk_perf_events_free(tmk_perf_events *events)
{
    for (size_t i = 0; i < events->event_count; i++) {
        tmk_perf_event_clear(&events->events[i]);
    }
    g_free(events->events);
    g_free(events->plans);
    g_ptr_array_unref(events->pmus);
    g_free(events);
}
