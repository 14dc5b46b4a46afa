#include "query/analysis/why/evidence.h"

#include "base/json.h"
#include "query/analysis/statistics.h"
#include "query/analysis/why/tally.h"

#include <math.h>

enum {
    MAX_SPANS = 300, /* Of each kind. */
    MAX_KEYS = 64,
    MAX_TOLD = 2
};

/* The values of one key, in the typical spans and in the slow ones. */
typedef struct {
    const char *key;
    GArray *numbers[2];
    GPtrArray *words[2]; /* Each is kept once. */
} key_values;

typedef struct {
    const tmk_inquiry *inquiry;
    GArray *keys;
    GHashTable *seen; /* Nodes. */
    double spans[2];
} comparison;

static void clear_key(void *data)
{
    key_values *values = data;
    for (int slow = 0; slow < 2; slow++) {
        g_array_unref(values->numbers[slow]);
        g_ptr_array_unref(values->words[slow]);
    }
}

static key_values *values_of(comparison *compare, const char *key)
{
    if (tmk_is_measure_key(key)) {
        return NULL;
    }
    for (size_t i = 0; i < compare->keys->len; i++) {
        if (g_str_equal(g_array_index(compare->keys, key_values, i).key, key)) {
            return &g_array_index(compare->keys, key_values, i);
        }
    }
    if (compare->keys->len == MAX_KEYS) {
        return NULL;
    }
    key_values added = {
        g_string_chunk_insert_const(compare->inquiry->texts, key),
        {g_array_new(FALSE, FALSE, sizeof(double)), g_array_new(FALSE, FALSE, sizeof(double))},
        {g_ptr_array_new(), g_ptr_array_new()}};
    g_array_append_val(compare->keys, added);
    return &g_array_index(compare->keys, key_values, compare->keys->len - 1);
}

static void add_member(comparison *compare, const tmk_json *member, bool slow)
{
    const char *word = member->kind == TMK_JSON_TRUE    ? "true"
                       : member->kind == TMK_JSON_FALSE ? "false"
                                                        : member->text;
    key_values *values = word != NULL ? values_of(compare, member->key) : NULL;
    if (values == NULL) {
        return;
    }
    g_ptr_array_add(values->words[slow],
                    g_string_chunk_insert_const(compare->inquiry->texts, word));
    double number = member->kind == TMK_JSON_NUMBER ? g_ascii_strtod(word, NULL) : NAN;
    g_array_append_vals(values->numbers[slow], &number, isfinite(number) != 0);
}

static void add_span(comparison *compare, uint32_t node, bool slow)
{
    if (compare->spans[slow] >= MAX_SPANS ||
        !g_hash_table_add(compare->seen, GUINT_TO_POINTER(node))) {
        return;
    }
    compare->spans[slow]++;
    g_autoptr(tmk_json) args =
        tmk_json_parse(tmk_span_graph_args(compare->inquiry->graph, node), -1, NULL);
    for (size_t i = 0; args != NULL && args->kind == TMK_JSON_OBJECT && i < args->children->len;
         i++) {
        add_member(compare, args->children->pdata[i], slow);
    }
}

/* Such as a tenant or a query that most slow ones have, and few typical ones. */
static char *compare_words(const comparison *compare, const key_values *values)
{
    g_autoptr(tmk_tally) slow = tmk_tally_new();
    for (size_t i = 0; i < values->words[1]->len; i++) {
        tmk_tally_add(slow, (uintptr_t)values->words[1]->pdata[i], 1);
    }
    tmk_count top = tmk_tally_top(slow);
    double typical = 0;
    for (size_t i = 0; i < values->words[0]->len; i++) {
        typical += (uintptr_t)values->words[0]->pdata[i] == top.key;
    }
    double shares[] = {typical / compare->spans[0], top.amount / compare->spans[1]};
    if (top.amount < 3 || shares[1] < shares[0] + 0.5) {
        return NULL;
    }
    return g_strdup_printf("%.100s in %s of them, and in %s of the typical ones",
                           (const char *)top.key, tmk_inquiry_percent(compare->inquiry, shares[1]),
                           typical > 0 ? tmk_inquiry_percent(compare->inquiry, shares[0]) : "none");
}

static char *compare_numbers(const comparison *compare, const key_values *values)
{
    double *typical = (void *)values->numbers[0]->data;
    double *slow = (void *)values->numbers[1]->data;
    size_t counts[] = {values->numbers[0]->len, values->numbers[1]->len};
    tmk_rank_test test = tmk_mann_whitney(slow, counts[1], typical, counts[0]);
    if (fabs(test.superiority - 0.5) < 0.45 || fabs(test.z) < (counts[1] == 1 ? 1.6 : 2.5)) {
        return NULL;
    }
    double medians[] = {tmk_median(typical, counts[0]), tmk_median(slow, counts[1])};
    if (fabs(medians[1] - medians[0]) < MAX(fabs(medians[0]), fabs(medians[1])) / 3) {
        return NULL;
    }
    const char *unit = g_str_has_suffix(values->key, "_ns")      ? "ns"
                       : g_str_has_suffix(values->key, "_bytes") ? "bytes"
                                                                 : "";
    return g_strdup_printf("about %s instead of %s",
                           tmk_inquiry_amount(compare->inquiry, medians[1], unit),
                           tmk_inquiry_amount(compare->inquiry, medians[0], unit));
}

static void tell_differences(const comparison *compare, tmk_finding *finding, uint32_t name)
{
    size_t told = 0;
    for (size_t i = 0; compare->spans[0] >= 3 && i < compare->keys->len && told < MAX_TOLD; i++) {
        const key_values *values = &g_array_index(compare->keys, key_values, i);
        g_autofree char *difference = compare_numbers(compare, values);
        difference = difference != NULL ? difference : compare_words(compare, values);
        if (difference != NULL) {
            g_autofree char *valid = g_utf8_make_valid(difference, -1);
            tmk_finding_add_evidence(finding, "The argument '%s' of '%s' is %s.", values->key,
                                     tmk_inquiry_span(compare->inquiry, name), valid);
            told++;
        }
    }
}

/* `name` is the finding's own span, or that of the instances. */
static void compare_spans(const tmk_inquiry *inquiry, tmk_finding *finding, uint32_t name)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(key_values));
    g_array_set_clear_func(keys, clear_key);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    comparison compare = {.inquiry = inquiry, .keys = keys, .seen = seen};
    bool is_root = name == inquiry->instances->name;
    for (size_t i = 0; i < finding->charges->len; i++) {
        const tmk_charge *charge = finding->charges->pdata[i];
        if (is_root) {
            add_span(&compare, tmk_instance_at(inquiry->instances, charge->instance)->node, true);
        } else if (charge->name == name) {
            add_span(&compare, charge->steps->node, true);
        }
    }
    for (size_t i = 0; i < inquiry->steps->len; i++) {
        const tmk_timed_step *step = &g_array_index(inquiry->steps, tmk_timed_step, i);
        const tmk_instance *instance = tmk_instance_at(inquiry->instances, step->instance);
        if (instance->typical && (is_root || step->name == name)) {
            add_span(&compare, is_root ? instance->node : step->node, false);
        }
    }
    tell_differences(&compare, finding, name);
}

void tmk_evidence_of_arguments(const tmk_inquiry *inquiry, tmk_finding *finding)
{
    compare_spans(inquiry, finding, finding->name);
    if (finding->name != inquiry->instances->name) {
        compare_spans(inquiry, finding, inquiry->instances->name);
    }
}
