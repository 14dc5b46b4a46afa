#include "query/cli/cells.h"

#include "base/readable.h"
#include "query/cli/terminal.h"

#include <math.h>

#define MEANING(name) TELEMARK__V1__MEANING__MEANING_##name
#define NO_COLUMN SIZE_MAX

/* A column taken to be a time by its name shows as one only from here on, which is 2001. */
#define LEAST_GUESSED_TIME INT64_C(1000000000000000000)

typedef struct {
    Telemark__V1__Meaning meaning;
    bool guessed;
} column_style;

struct tmk_cells {
    column_style *styles;
    size_t name_column, unit_column; /* Or NO_COLUMN. */
    GHashTable *units;               /* By counter. */
    char *shared_unit;               /* Of every counter so far, or NULL. */
};

/* `column`, or a function of it alone that keeps its unit. A computed column is named by its
 * expression, so `sum(dur) / 1e6` matches nothing. */
#define KEPT(functions, column)                                                                    \
    "(\\w+\\.)?(" column ")|(" functions ")\\((\\w+\\.)?(" column ")(,[\\d. ]+)?\\)"
#define AGGREGATES "min|max|avg|sum|total|percentile"

static const struct {
    const char *pattern;
    Telemark__V1__Meaning meaning;
} name_rules[] = {
    {KEPT("min|max", "ts|\\w+_ts|\\w+_seen"), MEANING(TIMESTAMP)},
    {"now\\(\\)|(ago|bucket)\\([^()]*\\)|bucket|ts ?\\+ ?dur", MEANING(TIMESTAMP)},
    {KEPT(AGGREGATES, "dur|\\w+_dur|\\w+_ns") "|ns\\([^()]*\\)", MEANING(DURATION)},
    {KEPT(AGGREGATES, "bytes|\\w+_bytes") "|store_bytes\\(\\)", MEANING(BYTES)},
    {KEPT(AGGREGATES, "rate"), MEANING(RATE)},
    {KEPT(AGGREGATES, "value|min|max|avg|last|delta"), MEANING(QUANTITY)},
    {"(value_at|increase)\\([^()]*\\)", MEANING(QUANTITY)},
};

static Telemark__V1__Meaning guess_meaning(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(name_rules); i++) {
        g_autofree char *whole = g_strdup_printf("^(%s)$", name_rules[i].pattern);
        if (g_regex_match_simple(whole, name, G_REGEX_CASELESS, 0)) {
            return name_rules[i].meaning;
        }
    }
    return MEANING(UNSPECIFIED);
}

static size_t only_column_named(Telemark__V1__Column *const *columns, size_t count,
                                const char *name)
{
    size_t found = NO_COLUMN;
    for (size_t i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(columns[i]->name, name) == 0) {
            if (found != NO_COLUMN) {
                return NO_COLUMN;
            }
            found = i;
        }
    }
    return found;
}

tmk_cells *tmk_cells_new(Telemark__V1__Column *const *columns, size_t count)
{
    tmk_cells *cells = g_new0(tmk_cells, 1);
    cells->styles = g_new(column_style, count);
    cells->units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    size_t quantities = 0;
    for (size_t i = 0; i < count; i++) {
        Telemark__V1__Meaning known = columns[i]->meaning;
        bool guessed = known == MEANING(UNSPECIFIED);
        cells->styles[i] =
            (column_style){guessed ? guess_meaning(columns[i]->name) : known, guessed};
        quantities += known == MEANING(QUANTITY);
    }
    /* Two values in a row may be of two counters, and then its name tells of only one. */
    cells->name_column = quantities <= 1 ? only_column_named(columns, count, "name") : NO_COLUMN;
    cells->unit_column = quantities <= 1 ? only_column_named(columns, count, "unit") : NO_COLUMN;
    for (size_t i = 0; i < count; i++) {
        if (columns[i]->meaning == MEANING(UNIT)) {
            cells->name_column = NO_COLUMN;
            cells->unit_column = i;
        }
    }
    return cells;
}

void tmk_cells_free(tmk_cells *cells)
{
    g_hash_table_unref(cells->units);
    g_free(cells->shared_unit);
    g_free(cells->styles);
    g_free(cells);
}

void tmk_cells_add_unit(tmk_cells *cells, const Telemark__V1__CounterUnit *unit)
{
    if (g_hash_table_size(cells->units) == 0) {
        cells->shared_unit = g_strdup(unit->unit);
    } else if (g_strcmp0(cells->shared_unit, unit->unit) != 0) {
        g_clear_pointer(&cells->shared_unit, g_free);
    }
    g_hash_table_insert(cells->units, g_strdup(unit->name), g_strdup(unit->unit));
}

/* NULL if it is not known. */
static const char *unit_of(const tmk_cells *cells, const Telemark__V1__Row *row)
{
    const char *by_name = g_hash_table_lookup(cells->units, tmk_row_text(row, cells->name_column));
    if (by_name != NULL) {
        return by_name;
    }
    bool has_unit = !tmk_row_is_null(row, cells->unit_column);
    return has_unit ? tmk_row_text(row, cells->unit_column) : cells->shared_unit;
}

bool tmk_cells_is_time(const tmk_cells *cells, const Telemark__V1__Row *row, size_t column)
{
    column_style style = cells->styles[column];
    return style.meaning == MEANING(TIMESTAMP) &&
           tmk_row_value(row, column)->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER &&
           (!style.guessed || tmk_row_int(row, column) >= LEAST_GUESSED_TIME);
}

static void append_number(const tmk_cells *cells, const Telemark__V1__Row *row, size_t column,
                          GString *out)
{
    const Telemark__V1__Value *value = tmk_row_value(row, column);
    bool is_integer = value->kind_case == TELEMARK__V1__VALUE__KIND_INTEGER;
    Telemark__V1__Meaning meaning = cells->styles[column].meaning;
    const char *unit = meaning == MEANING(DURATION) ? "ns"
                       : meaning == MEANING(BYTES)  ? "bytes"
                       : meaning == MEANING(QUANTITY) || meaning == MEANING(RATE)
                           ? unit_of(cells, row)
                           : NULL;
    if (tmk_cells_is_time(cells, row, column)) {
        tmk_readable_time(out, value->integer);
    } else if (unit != NULL && meaning == MEANING(RATE)) {
        tmk_readable_rate(out, tmk_row_real(row, column), unit);
    } else if (unit != NULL && is_integer) {
        tmk_readable_integer(out, value->integer, unit);
    } else if (unit != NULL) {
        tmk_readable_quantity(out, value->real, unit);
    } else if (is_integer) {
        tmk_value_append(out, value);
    } else {
        tmk_readable_real(out, value->real);
    }
}

char *tmk_cells_text(const tmk_cells *cells, const Telemark__V1__Row *row, size_t column)
{
    if (tmk_row_is_null(row, column)) {
        return g_strdup("-");
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (isfinite(tmk_row_real(row, column))) {
        append_number(cells, row, column, text);
    } else {
        tmk_value_append(text, tmk_row_value(row, column));
    }
    return tmk_terminal_escape(text->str, (gssize)text->len);
}
