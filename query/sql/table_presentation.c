/* `presentation([hosts])`: the spaces that those hosts have sent, and how each stream is shown. */
#include "query/sql/rows_table.h"

#include "base/json.h"
#include "query/view/presentation.h"

enum {
    SPACE,
    SPACE_DESCRIPTION,
    TILE_TITLE,
    NAME,
    DESCRIPTION,
    UNIT,
    KIND,
    STYLE,
    LEAST,
    MOST,
    ZERO,
    PREFIX,
    SUFFIX,
    MAX_STREAM,
    COLOUR,
    ENUM_NAMES,
    AS_RATE,
    LEADS,
    HOSTS
};

static const tmk_column columns[] = {
    [SPACE] = {.name = "space", .type = TMK_SQL_TEXT},
    [SPACE_DESCRIPTION] = {.name = "space_description", .type = TMK_SQL_TEXT},
    [TILE_TITLE] = {.name = "tile_title", .type = TMK_SQL_TEXT},
    [NAME] = {.name = "name", .type = TMK_SQL_TEXT},
    [DESCRIPTION] = {.name = "description", .type = TMK_SQL_TEXT},
    [UNIT] = {.name = "unit", .type = TMK_SQL_TEXT},
    [KIND] = {.name = "kind", .type = TMK_SQL_TEXT},
    [STYLE] = {.name = "style", .type = TMK_SQL_TEXT},
    [LEAST] = {.name = "min", .type = "REAL"},
    [MOST] = {.name = "max", .type = "REAL"},
    [ZERO] = {.name = "zero", .type = "REAL"},
    [PREFIX] = {.name = "prefix", .type = TMK_SQL_TEXT},
    [SUFFIX] = {.name = "suffix", .type = TMK_SQL_TEXT},
    [MAX_STREAM] = {.name = "max_stream", .type = TMK_SQL_TEXT},
    [COLOUR] = {.name = "colour", .type = TMK_SQL_TEXT},
    [ENUM_NAMES] = {.name = "enum_names", .type = TMK_SQL_TEXT},
    [AS_RATE] = {.name = "as_rate", .type = TMK_SQL_INT},
    [LEADS] = {.name = "leads", .type = TMK_SQL_INT},
    [HOSTS] = {.name = "hosts", .type = TMK_SQL_TEXT, .use = TMK_AS_ARGUMENT},
};

static const char *const style_names[] = {"plain",   "plus",        "max_var",
                                          "percent", "percent_var", "enum"};

static void add_given(tmk_table_rows *rows, const Telemark__V1__Presentation *given)
{
    if ((size_t)given->style < G_N_ELEMENTS(style_names)) {
        tmk_table_rows_text(rows, STYLE, style_names[given->style]);
    }
    if (given->max > given->min) {
        tmk_table_rows_real(rows, LEAST, given->min);
        tmk_table_rows_real(rows, MOST, given->max);
    }
    if (given->paint_zero) {
        tmk_table_rows_real(rows, ZERO, given->zero);
    }
    tmk_table_rows_text(rows, PREFIX, given->prefix);
    tmk_table_rows_text(rows, SUFFIX, given->suffix);
    tmk_table_rows_text(rows, MAX_STREAM, *given->max_stream != '\0' ? given->max_stream : NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    tmk_json_writer json = {.out = names};
    tmk_json_begin_array(&json);
    for (size_t i = 0; i < given->n_enum_names; i++) {
        tmk_json_string(&json, given->enum_names[i]);
    }
    tmk_json_end_array(&json);
    tmk_table_rows_text(rows, ENUM_NAMES, given->n_enum_names > 0 ? names->str : NULL);
}

static void add_stream(tmk_table_rows *rows, const tmk_space *space, const tmk_stream *stream,
                       const char *name)
{
    tmk_table_rows_add(rows);
    tmk_table_rows_text(rows, SPACE, space->name);
    tmk_table_rows_text(rows, SPACE_DESCRIPTION, space->help);
    tmk_table_rows_text(rows, TILE_TITLE, space->tile_title);
    tmk_table_rows_text(rows, NAME, name);
    tmk_table_rows_text(rows, DESCRIPTION, stream->help);
    tmk_table_rows_text(rows, UNIT, stream->unit);
    tmk_table_rows_text(rows, KIND, tmk_stream_kind_name(stream->kind));
    tmk_table_rows_text(rows, STYLE, style_names[0]);
    if (tmk_stream_colour(stream) != 0) {
        tmk_table_rows_printf(rows, COLOUR, "#%06x", tmk_stream_colour(stream));
    }
    tmk_table_rows_int(rows, AS_RATE, tmk_stream_shows_rate(stream));
    if (stream->presentation != NULL) {
        add_given(rows, stream->presentation);
    }
}

static size_t find_lead(const tmk_space *space)
{
    for (size_t i = 0; i < space->stream_count; i++) {
        if (space->streams[i].leads) {
            return i;
        }
    }
    return 0;
}

/* By name, and the newest description of each first. */
static GArray *list_spaces(tmk_db *db, GHashTable *hosts)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    g_autoptr(tmk_rows) uses = tmk_db_query(db, "SELECT host, space FROM tmk_host_spaces");
    while (tmk_db_next(db, uses)) {
        if (g_hash_table_contains(hosts, GSIZE_TO_POINTER(sqlite3_column_int64(uses, 0)))) {
            g_hash_table_add(used, GSIZE_TO_POINTER(sqlite3_column_int64(uses, 1)));
        }
    }
    g_autoptr(tmk_rows) all = tmk_db_query(db, "SELECT id FROM tmk_spaces ORDER BY name, id DESC");
    while (tmk_db_next(db, all)) {
        int64_t id = sqlite3_column_int64(all, 0);
        if (g_hash_table_contains(used, GSIZE_TO_POINTER(id))) {
            g_array_append_val(ids, id);
        }
    }
    return ids;
}

static bool fill(const tmk_arguments *arguments, tmk_table_rows *rows, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) hosts = tmk_argument_host_ids(arguments, HOSTS);
    g_autoptr(GArray) ids = list_spaces(arguments->session->db, hosts);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *last_name = "";
    for (size_t i = 0; i < ids->len; i++) {
        const tmk_space *space =
            tmk_catalog_space(arguments->session->catalog, g_array_index(ids, int64_t, i));
        if (space == NULL) {
            break;
        }
        size_t lead = g_str_equal(space->name, last_name) ? SIZE_MAX : find_lead(space);
        last_name = space->name;
        for (size_t s = 0; s < space->stream_count; s++) {
            char *name = tmk_space_counter_name(space, s);
            if (g_hash_table_add(listed, name)) {
                add_stream(rows, space, &space->streams[s], name);
                tmk_table_rows_int(rows, LEADS, s == lead);
            }
        }
    }
    return true;
}

const tmk_table tmk_table_presentation = {
    .name = "presentation", .example = "presentation('web-1')", TMK_ROWS_TABLE(columns, fill)};
