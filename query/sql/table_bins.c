/* `bins(histogram, unit)`: a result of the aggregate `histogram`, as rows to read. */
#include "query/sql/rows_table.h"

#include "base/json.h"
#include "base/readable.h"

#include <math.h>

enum {
    LOW,
    HIGH,
    LABEL,
    COUNT,
    SHARE,
    BAR,
    HISTOGRAM,
    UNIT
};

static const tmk_column columns[] = {
    [LOW] = {.name = "low", .type = "REAL"},
    [HIGH] = {.name = "high", .type = "REAL"},
    [LABEL] = {.name = "label", .type = TMK_SQL_TEXT},
    [COUNT] = {.name = "count", .type = TMK_SQL_INT},
    [SHARE] = {.name = "share", .type = "REAL"},
    [BAR] = {.name = "bar", .type = TMK_SQL_TEXT},
    [HISTOGRAM] = {.name = "histogram",
                   .type = TMK_SQL_TEXT,
                   .use = TMK_AS_ARGUMENT,
                   .gain = 1000000},
    [UNIT] = {.name = "unit", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
};

static const char longest_bar[] = "##############################";

typedef struct {
    double low, high, count;
} bin;

typedef struct {
    const char *unit;
    double total, most;
} bin_scale;

static double number_in(const tmk_json *object, const char *key)
{
    const tmk_json *member = tmk_json_member(object, key);
    return member != NULL && member->kind == TMK_JSON_NUMBER ? g_ascii_strtod(member->text, NULL)
                                                             : NAN;
}

static bool parse_bins(const char *text, GArray *bins)
{
    g_autoptr(tmk_json) list = tmk_json_parse(text, -1, NULL);
    if (list == NULL || list->kind != TMK_JSON_ARRAY) {
        return false;
    }
    for (size_t i = 0; i < list->children->len; i++) {
        const tmk_json *item = list->children->pdata[i];
        bin next = {number_in(item, "low"), number_in(item, "high"), number_in(item, "count")};
        if (!(next.low <= next.high && next.count >= 1 && next.count < 0x1p63)) {
            return false;
        }
        g_array_append_val(bins, next);
    }
    return true;
}

static void add_bin(tmk_table_rows *rows, bin shown, const bin_scale *scale)
{
    g_autofree char *low = tmk_readable_text(shown.low, scale->unit);
    g_autofree char *high = tmk_readable_text(shown.high, scale->unit);
    bool is_point = shown.low == shown.high;
    tmk_table_rows_add(rows);
    tmk_table_rows_real(rows, LOW, shown.low);
    tmk_table_rows_real(rows, HIGH, shown.high);
    tmk_table_rows_printf(rows, LABEL, "%s%s%s", low, is_point ? "" : " to ", is_point ? "" : high);
    tmk_table_rows_int(rows, COUNT, (int64_t)shown.count);
    tmk_table_rows_real(rows, SHARE, shown.count / scale->total);
    tmk_table_rows_printf(rows, BAR, "%.*s",
                          (int)ceil(shown.count / scale->most * (double)strlen(longest_bar)),
                          longest_bar);
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error)
{
    const char *text = tmk_argument_text(arguments, HISTOGRAM);
    const char *unit = tmk_argument_text(arguments, UNIT);
    g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(bin));
    if (text == NULL || !parse_bins(text, bins)) {
        return tmk_argument_fail(arguments, error, "give it a result of histogram");
    }
    const bin *all = (void *)bins->data;
    bin_scale scale = {.unit = unit != NULL ? unit : ""};
    for (size_t i = 0; i < bins->len; i++) {
        scale.total += all[i].count;
        scale.most = MAX(scale.most, all[i].count);
    }
    for (size_t i = 0; i < bins->len; i++) {
        if (i > 0 && all[i - 1].high < all[i].low) {
            add_bin(rows, (bin){all[i - 1].high, all[i].low, 0}, &scale);
        }
        add_bin(rows, all[i], &scale);
    }
    return true;
}

const tmk_table tmk_table_bins = {
    .name = "bins",
    .example = "bins((SELECT histogram(dur) FROM spans), 'ns')",
    TMK_ROWS_TABLE(columns, fill),
};
