#include "tests/bench/corpus.h"

#include "base/clock.h"
#include "tests/bench/digest.h"

#include <math.h>

/* A space while its columns are being gathered. */
typedef struct {
    GPtrArray *streams, *tiles; /* Their names. */
    GArray *columns;
} space_draft;

static void free_draft(void *data)
{
    space_draft *draft = data;
    g_ptr_array_unref(draft->streams);
    g_ptr_array_unref(draft->tiles);
    g_array_unref(draft->columns);
    g_free(draft);
}

static void clear_column(void *column)
{
    g_array_unref(((corpus_column *)column)->values);
    g_strfreev(((corpus_column *)column)->labels);
}

static void clear_space(void *data)
{
    corpus_space *space = data;
    tmk_layout_unref(space->layout);
    g_array_unref(space->columns);
}

void corpus_free(host_corpus *corpus)
{
    g_array_unref(corpus->spaces);
    g_array_unref(corpus->times_ms);
    g_free(corpus);
}

static double value_at(const GArray *values, size_t row)
{
    return g_array_index(values, double, row);
}

static bool only_grows(const GArray *values)
{
    for (size_t row = 1; row < values->len; row++) {
        if (value_at(values, row) < value_at(values, row - 1)) {
            return false;
        }
    }
    return value_at(values, values->len - 1) > value_at(values, 0);
}

static double find_scale(const GArray *values)
{
    double scale = 1;
    for (size_t row = 0; row < values->len; row++) {
        double value = value_at(values, row);
        while (round(value * scale) / scale != value) {
            scale *= 10;
            if (fabs(value * scale) > 0x1p52) {
                return 0;
            }
        }
    }
    return scale;
}

static size_t index_of(GPtrArray *names, const char *name)
{
    guint index = names->len;
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, &index)) {
        g_ptr_array_add(names, g_strdup(name));
    }
    return index;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static gboolean add_label(void *name, void *value, void *builder)
{
    g_strv_builder_add_many(builder, name, value, NULL);
    return FALSE;
}

static GStrv labels_of(const char *heading, unsigned copy)
{
    g_autoptr(GTree) sorted = g_tree_new_full(compare_names, NULL, g_free, g_free);
    heading += *heading == '"';
    g_tree_insert(sorted, g_strdup("__name__"), g_strndup(heading, strcspn(heading, "{\"")));
    g_tree_insert(sorted, g_strdup("host"), g_strdup(""));
    if (copy > 0) {
        g_tree_insert(sorted, g_strdup("copy"), g_strdup_printf("%u", copy));
    }
    g_autoptr(GRegex) pair = g_regex_new("(\\w+)=\"+([^\",}]+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pair, heading, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_tree_insert(sorted, g_match_info_fetch(match, 1), g_match_info_fetch(match, 2));
    }
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
    g_tree_foreach(sorted, add_label, labels);
    return g_strv_builder_end(labels);
}

static bool add_column(GTree *drafts, const char *heading, GArray *values, unsigned copy,
                       GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple("^\"?node_([a-z]+)_?(\\w+)", heading, 0, 0);
    if (g_strv_length(parts) < 3) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT, "'%s' is not a node_exporter series", heading);
    }
    const char *space = parts[1];
    const char *stream = parts[2];
    g_autoptr(GRegex) punctuation = g_regex_new("\\w+=|[\"{}]", 0, 0, NULL);
    g_autofree char *first_tile =
        g_regex_replace_literal(punctuation, parts[3] != NULL ? parts[3] : "", -1, 0, "", 0, NULL);
    g_autofree char *tile =
        copy > 0 ? g_strdup_printf("%s#%u", first_tile, copy) : g_strdup(first_tile);
    g_autofree char *name = g_strconcat(space, ".", stream, NULL);

    space_draft *draft = g_tree_lookup(drafts, space);
    if (draft == NULL) {
        draft = g_new(space_draft, 1);
        draft->streams = g_ptr_array_new_with_free_func(g_free);
        draft->tiles = g_ptr_array_new_with_free_func(g_free);
        draft->columns = g_array_new(false, false, sizeof(corpus_column));
        g_array_set_clear_func(draft->columns, clear_column);
        g_tree_insert(drafts, g_strdup(space), draft);
    }
    corpus_column column = {.tile = index_of(draft->tiles, tile),
                            .stream = index_of(draft->streams, stream),
                            .series = digest_series(name, tile),
                            .labels = labels_of(heading, copy),
                            .first_row = (uint64_t)copy * 211,
                            .values = g_array_ref(values),
                            .counter = g_str_has_suffix(stream, "_total") || only_grows(values),
                            .scale = find_scale(values)};
    g_array_append_val(draft->columns, column);
    return true;
}

static bool add_space(host_corpus *corpus, const char *name, const space_draft *draft,
                      GError **error)
{
    g_autofree tmk_stream *streams = g_new0(tmk_stream, draft->streams->len);
    for (guint i = 0; i < draft->columns->len; i++) {
        const corpus_column *column = &g_array_index(draft->columns, corpus_column, i);
        streams[column->stream] = (tmk_stream){.name = draft->streams->pdata[column->stream],
                                               .kind = column->counter ? TMK_CUMULATIVE : TMK_GAUGE,
                                               .real = true};
    }
    g_autoptr(tmk_space) described =
        tmk_space_new(name, "", "", streams, draft->streams->len, error);
    if (described == NULL) {
        return false;
    }
    corpus_space space = {.layout = tmk_layout_new(described, (const char **)draft->tiles->pdata,
                                                   draft->tiles->len, error)};
    if (space.layout == NULL) {
        return false;
    }
    space.columns = g_array_ref(draft->columns);
    g_array_append_val(corpus->spaces, space);
    return true;
}

/* Gives a GArray of doubles for each column. */
static GPtrArray *read_columns(char **lines, guint count, GError **error)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(columns, g_array_new(false, false, sizeof(double)));
    }
    for (size_t line = 1; lines[line] != NULL; line++) {
        char *at = lines[line];
        for (guint i = 0; i < count; i++, at++) {
            const char *start = at;
            double value = g_ascii_strtod(start, &at);
            if (at == start || (i + 1 < count && *at != ',')) {
                (void)tmk_fail(error, TMK_INVALID_ARGUMENT, "line %zu, column %u is not a number",
                               line + 1, i + 1);
                return NULL;
            }
            g_array_append_val(columns->pdata[i], value);
        }
    }
    return g_steal_pointer(&columns);
}

static bool add_spaces(host_corpus *corpus, char **headings, GPtrArray *columns, unsigned copies,
                       GError **error)
{
    g_autoptr(GTree) drafts = g_tree_new_full(compare_names, NULL, g_free, free_draft);
    for (unsigned copy = 0; copy < copies; copy++) {
        for (guint i = 1; i < columns->len; i++) {
            if (!add_column(drafts, headings[i], columns->pdata[i], copy, error)) {
                return false;
            }
        }
    }
    for (GTreeNode *at = g_tree_node_first(drafts); at != NULL; at = g_tree_node_next(at)) {
        if (!add_space(corpus, g_tree_node_key(at), g_tree_node_value(at), error)) {
            return false;
        }
    }
    return true;
}

host_corpus *corpus_read(const char *path, unsigned copies, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error)) {
        return NULL;
    }
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    if (g_strv_length(lines) < 3) {
        (void)tmk_fail(error, TMK_INVALID_ARGUMENT, "'%s' needs headings and two rows", path);
        return NULL;
    }
    g_auto(GStrv) headings = g_regex_split_simple(",(?![^{]*})", g_strchomp(lines[0]), 0, 0);
    g_autoptr(GPtrArray) columns = read_columns(lines, g_strv_length(headings), error);
    if (columns == NULL) {
        return NULL;
    }
    g_autoptr(host_corpus) corpus = g_new(host_corpus, 1);
    corpus->spaces = g_array_new(false, false, sizeof(corpus_space));
    g_array_set_clear_func(corpus->spaces, clear_space);
    corpus->times_ms = g_array_ref(columns->pdata[0]);
    corpus->phase_ms = 999;
    for (guint row = 0; row < corpus->times_ms->len; row++) {
        corpus->phase_ms = MIN(corpus->phase_ms, (int64_t)value_at(corpus->times_ms, row) % 1000);
    }
    return add_spaces(corpus, headings, columns, copies, error) ? g_steal_pointer(&corpus) : NULL;
}

double corpus_value(const corpus_column *column, uint64_t row, double offset)
{
    const GArray *values = column->values;
    row += column->first_row;
    double value = value_at(values, row % values->len);
    uint64_t laps = row / values->len;
    if (!column->counter || (laps == 0 && offset == 0)) {
        return value;
    }
    value += offset + (double)laps * (value_at(values, values->len - 1) - value_at(values, 0));
    return column->scale != 0 ? round(value * column->scale) / column->scale : value;
}

int64_t corpus_lateness_ns(const host_corpus *corpus, uint64_t row)
{
    int64_t read_ms = (int64_t)value_at(corpus->times_ms, row % corpus->times_ms->len);
    return (read_ms % 1000 - corpus->phase_ms) * TMK_MS;
}
