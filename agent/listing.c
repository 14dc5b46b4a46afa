#include "agent/listing.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

tmk_listing tmk_listing_new(const tmk_listing_column *columns, size_t column_count)
{
    tmk_listing listing = {columns, column_count, g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < column_count; i++) {
        g_ptr_array_add(listing.cells, g_strdup(columns[i].name));
    }
    return listing;
}

void tmk_listing_clear(tmk_listing *listing)
{
    g_ptr_array_unref(listing->cells);
}

void tmk_listing_add(tmk_listing *listing, const char *const *row)
{
    for (size_t i = 0; i < listing->column_count; i++) {
        g_ptr_array_add(listing->cells, g_strdup(row[i]));
    }
}

static void write_json(const tmk_listing *listing, GString *out)
{
    size_t count = listing->column_count;
    g_string_append_c(out, '[');
    for (size_t first = count; first < listing->cells->len; first += count) {
        g_string_append(out, first > count ? ",\n" : "\n");
        tmk_json_writer json = {.out = out};
        tmk_json_begin_object(&json);
        for (size_t i = 0; i < count; i++) {
            const char *cell = listing->cells->pdata[first + i];
            tmk_json_key(&json, listing->columns[i].name);
            if (listing->columns[i].number && g_ascii_isdigit(cell[*cell == '-'])) {
                tmk_json_raw(&json, cell);
            } else {
                tmk_json_string(&json, cell);
            }
        }
        tmk_json_end_object(&json);
    }
    g_string_append(out, "\n]\n");
}

/* An apostrophe keeps a spreadsheet from taking text for a formula. */
static void write_csv(const tmk_listing *listing, GString *out)
{
    for (size_t i = 0; i < listing->cells->len; i++) {
        size_t column = i % listing->column_count;
        g_autofree char *shown = tmk_text_for_terminal(listing->cells->pdata[i], -1);
        g_autoptr(GString) cell = g_string_new(shown);
        if (!listing->columns[column].number && strspn(shown, "=+-@") > 0) {
            g_string_prepend_c(cell, '\'');
        }
        g_string_replace(cell, "\"", "\"\"", 0);
        const char *quote = strpbrk(shown, ",\"") != NULL ? "\"" : "";
        g_string_append_printf(out, "%s%s%s%c", quote, cell->str, quote,
                               column + 1 < listing->column_count ? ',' : '\n');
    }
}

static void write_table(const tmk_listing *listing, GString *out)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(g_free);
    g_autofree long *widths = g_new0(long, listing->column_count);
    for (size_t i = 0; i < listing->cells->len; i++) {
        g_ptr_array_add(shown, tmk_text_for_terminal(listing->cells->pdata[i], -1));
        long *width = &widths[i % listing->column_count];
        *width = MAX(*width, g_utf8_strlen(shown->pdata[i], -1));
    }
    for (size_t i = 0; i < shown->len; i++) {
        size_t column = i % listing->column_count;
        const char *cell = shown->pdata[i];
        int padding = (int)(widths[column] - g_utf8_strlen(cell, -1));
        int before = listing->columns[column].number ? padding : 0;
        g_string_append_printf(out, "%*s%s%*s  ", before, "", cell, padding - before, "");
        if (column + 1 == listing->column_count) {
            while (out->str[out->len - 1] == ' ') {
                g_string_truncate(out, out->len - 1);
            }
            g_string_append_c(out, '\n');
        }
    }
}

bool tmk_listing_print(const tmk_listing *listing, tmk_agent_format format, GError **error)
{
    static void (*const writers[])(const tmk_listing *, GString *) = {
        [TMK_FORMAT_TABLE] = write_table,
        [TMK_FORMAT_CSV] = write_csv,
        [TMK_FORMAT_JSON] = write_json,
    };
    g_autoptr(GString) out = g_string_new(NULL);
    writers[format](listing, out);
    return (fputs(out->str, stdout) >= 0 && fflush(stdout) == 0) ||
           tmk_fail(error, TMK_UNAVAILABLE, "cannot write the output: %s", g_strerror(errno));
}
