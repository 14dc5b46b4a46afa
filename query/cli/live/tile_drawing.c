#include "query/cli/live/tile_drawing.h"

#include "base/json.h"
#include "base/readable.h"
#include "query/cli/live/spark.h"
#include "query/cli/terminal.h"

#include <math.h>

enum {
    MAX_TILE_CELLS = 4,
    MAX_LEGEND_ROWS = 2,
    MAX_DETAIL_ROWS = 2,
    MAX_SUMMARY_ROWS = 2,
    MAX_EVENT_CELLS = 24,
    PRINTED_FRAMES = 12,
    NO_END = TMK_SHEET_ENDLESS
};

static const char *pick(const char *unicode, const char *ascii)
{
    return tmk_terminal_has_unicode() ? unicode : ascii;
}

/* An enum's values are no more or less than one another, so each has a letter. */
static const char *enum_glyph(const tmk_tile_picture *picture, double shade)
{
    static const char letters[][2] = {"A", "B", "C", "D", "E", "F", "G", "H", "I",
                                      "J", "K", "L", "M", "N", "O", "P", "Q", "R",
                                      "S", "T", "U", "V", "W", "X", "Y", "Z"};
    for (size_t i = 0; i < MIN(picture->legend->len, G_N_ELEMENTS(letters)); i++) {
        if (fabs(tmk_row_real(picture->legend->pdata[i], TMK_TILE_SHADE) - shade) < 0.001) {
            return letters[i];
        }
    }
    return tmk_level_glyph(shade);
}

static void draw_tile(const tmk_tile_picture *picture, const char *state, double shade, int cells,
                      tmk_ink more, tmk_sheet *sheet)
{
    const char *const marks[][2] = {{"zero", pick("□", "o")},
                                    {"over", "+"},
                                    {"unused", pick("·", ".")},
                                    {"background", " "},
                                    {"absent", "-"}};
    const char *glyph = picture->is_enum ? enum_glyph(picture, shade) : tmk_level_glyph(shade);
    tmk_ink ink = picture->ink;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (g_str_equal(state, marks[i][0])) {
            glyph = marks[i][1];
            ink = g_str_equal(state, "over") ? ink | TMK_INK_BOLD : TMK_INK_DIM;
        }
    }
    for (int i = 0; i < cells; i++) {
        tmk_sheet_add(sheet, ink | more, glyph);
    }
}

static void draw_row_as_tile(const tmk_tile_picture *picture, const Telemark__V1__Row *row,
                             int cells, tmk_sheet *sheet)
{
    draw_tile(picture, tmk_row_text(row, TMK_TILE_STATE), tmk_row_real(row, TMK_TILE_SHADE), cells,
              0, sheet);
}

/* The cell between tile `index` and the one before. The selection's brackets go there too. */
static void draw_joint(const tmk_tile_picture *picture, int index, bool starts_row, bool ends_row,
                       tmk_sheet *sheet)
{
    const GPtrArray *tiles = picture->tiles;
    bool is_linked = index > 0 && tmk_row_int(tiles->pdata[index - 1], TMK_TILE_HAS_LINK);
    bool is_parted = index < (int)tiles->len && !ends_row &&
                     tmk_row_int(tiles->pdata[index], TMK_TILE_HAS_SEPARATOR);
    const char *joint = is_linked && is_parted ? pick("┼", "+")
                        : is_linked            ? pick("─", "~")
                        : is_parted            ? pick("│", "|")
                                               : " ";
    if (tmk_sheet_is_screen(sheet) && index == picture->selected && !ends_row) {
        joint = "[";
    } else if (tmk_sheet_is_screen(sheet) && index == picture->selected + 1 && !starts_row) {
        joint = "]";
    }
    tmk_sheet_add(sheet, TMK_INK_BOLD, joint);
}

/* If the tiles need more than `most_rows`, the rows around the selected one. */
static void draw_map(const tmk_tile_picture *picture, int most_rows, tmk_sheet *sheet)
{
    int count = (int)picture->tiles->len;
    int room = MAX(sheet->width - 1, 2);
    int cells = count * (MAX_TILE_CELLS + 1) <= room           ? MAX_TILE_CELLS
                : count / MAX(room / 3, 1) < MIN(most_rows, 8) ? 2
                                                               : 1;
    int across = MAX(room / (cells + 1), 1);
    across -= across > 8 && count > across ? across % 8 : 0;
    int rows = (count + across - 1) / across;
    int first = rows > most_rows
                    ? CLAMP(picture->selected / across - most_rows / 2, 0, rows - most_rows)
                    : 0;
    for (int row = first; row < rows && row - first < most_rows; row++) {
        int end = MIN((row + 1) * across, count);
        for (int i = row * across; i < end; i++) {
            draw_joint(picture, i, i == row * across, false, sheet);
            draw_row_as_tile(picture, picture->tiles->pdata[i], cells, sheet);
        }
        draw_joint(picture, end, false, true, sheet);
        tmk_sheet_end_line(sheet);
    }
}

static int end_row(const tmk_sheet *sheet, int rows)
{
    return tmk_sheet_is_screen(sheet) ? sheet->row + rows : NO_END;
}

static void draw_legend(const tmk_tile_picture *picture, tmk_sheet *sheet)
{
    int end = end_row(sheet, MAX_LEGEND_ROWS);
    for (size_t i = 0; i < picture->legend->len; i++) {
        const Telemark__V1__Row *row = picture->legend->pdata[i];
        if (!tmk_sheet_make_room(sheet, 2 + tmk_sheet_measure(tmk_row_text(row, TMK_TILE_LABEL)),
                                 end)) {
            break;
        }
        draw_row_as_tile(picture, row, 1, sheet);
        tmk_sheet_printf(sheet, TMK_INK_PLAIN, " %s", tmk_row_text(row, TMK_TILE_LABEL));
    }
    tmk_sheet_end_line(sheet);
}

/* On one line, with the stream's name unless the text has a heading of its own. */
static bool draw_text(const Telemark__V1__Row *row, tmk_ink ink, int end, tmk_sheet *sheet)
{
    g_autoptr(GString) text = g_string_new(tmk_row_text(row, TMK_TILE_TEXT));
    const char *dot = strchr(tmk_row_text(row, TMK_TILE_NAME), '.');
    g_string_replace(text, " \n", " ", 0);
    g_string_replace(text, "\n", ", ", 0);
    if (strstr(text->str, ": ") == NULL && dot != NULL) {
        g_string_prepend(g_string_prepend(text, ": "), dot + 1);
    }
    bool fits = tmk_sheet_make_room(sheet, tmk_sheet_measure(text->str), end);
    tmk_sheet_add(sheet, ink, fits ? text->str : "");
    return fits;
}

/* The shown stream's comes first. */
static void draw_texts(const tmk_tile_picture *picture, const GPtrArray *rows, bool with_own,
                       int end, tmk_sheet *sheet)
{
    bool fits = true;
    for (int is_own = with_own; is_own >= 0; is_own--) {
        for (size_t i = 0; i < rows->len && fits; i++) {
            if (g_str_equal(tmk_row_text(rows->pdata[i], TMK_TILE_NAME), picture->counter) ==
                is_own) {
                fits = draw_text(rows->pdata[i], is_own ? TMK_INK_PLAIN : TMK_INK_DIM, end, sheet);
            }
        }
    }
    tmk_sheet_end_line(sheet);
}

static void draw_selected(const tmk_tile_picture *picture, tmk_sheet *sheet)
{
    const Telemark__V1__Row *row = picture->tiles->pdata[picture->selected];
    const char *name = tmk_row_text(row, TMK_TILE_TILE);
    int end = end_row(sheet, MAX_DETAIL_ROWS);
    if (*name != '\0') {
        tmk_sheet_printf(sheet, TMK_INK_BOLD, "%s%s%s", picture->tile_title,
                         *picture->tile_title != '\0' ? " " : "", name);
    }
    draw_text(row, TMK_INK_PLAIN, end, sheet);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t i = 0; !tmk_row_is_null(row, TMK_TILE_LABEL) && i < picture->details->len; i++) {
        const Telemark__V1__Row *other = picture->details->pdata[i];
        const char *tile = tmk_row_text(other, TMK_TILE_TILE);
        const char *state = tmk_row_text(other, TMK_TILE_STATE);
        if (g_str_equal(tile, name) && !g_str_equal(state, "unused") &&
            !g_str_equal(state, "background")) {
            g_ptr_array_add(others, (void *)other);
        }
    }
    draw_texts(picture, others, false, end, sheet);
}

/* The history may have tiles that this frame lacks. */
static int selected_column(const tmk_tile_picture *picture, const tmk_json *names)
{
    const char *name = tmk_row_text(picture->tiles->pdata[picture->selected], TMK_TILE_TILE);
    for (int i = 0; i < (int)names->children->len; i++) {
        if (g_strcmp0(((const tmk_json *)names->children->pdata[i])->text, name) == 0) {
            return i;
        }
    }
    return 0;
}

static void draw_frame(const tmk_tile_picture *picture, const Telemark__V1__Row *frame, int first,
                       int count, int cells, tmk_sheet *sheet)
{
    g_autoptr(tmk_json) shades = tmk_json_parse(tmk_row_text(frame, TMK_HISTORY_SHADES), -1, NULL);
    for (int i = first; shades != NULL && i < MIN(first + count, (int)shades->children->len); i++) {
        const tmk_json *shade = shades->children->pdata[i];
        bool is_used = shade->kind == TMK_JSON_NUMBER;
        draw_tile(picture, is_used ? "used" : shade->text,
                  is_used ? g_ascii_strtod(shade->text, NULL) : NAN, cells, 0, sheet);
    }
}

static void draw_history(const tmk_tile_picture *picture, tmk_sheet *sheet)
{
    const GPtrArray *frames = picture->history;
    g_autoptr(tmk_json) names =
        tmk_json_parse(tmk_row_text(frames->pdata[0], TMK_HISTORY_TILES), -1, NULL);
    int rows = MIN(tmk_sheet_is_screen(sheet) ? tmk_sheet_rows_left(sheet) : PRINTED_FRAMES,
                   (int)frames->len);
    int event_cells = 0;
    for (size_t i = 0; i < frames->len; i++) {
        event_cells =
            MAX(event_cells, tmk_sheet_measure(tmk_row_text(frames->pdata[i], TMK_HISTORY_EVENT)));
    }
    for (int i = (int)frames->len - rows; names != NULL && i < (int)frames->len; i++) {
        bool is_shown = i + 1 == (int)frames->len;
        g_autoptr(GString) when = g_string_new(NULL);
        tmk_readable_time(when, tmk_row_int(frames->pdata[i], TMK_HISTORY_TS));
        const char *space = strchr(when->str, ' ');
        tmk_sheet_printf(sheet, is_shown ? TMK_INK_BOLD : TMK_INK_DIM, "%s%s ",
                         is_shown ? ">" : " ", space != NULL ? space + 1 : when->str);
        int all = (int)names->children->len;
        int room = MAX(sheet->width - sheet->column - 1 -
                           MIN(event_cells, MIN(MAX_EVENT_CELLS, sheet->width / 5)),
                       1);
        int count = MIN(all, room);
        int first = CLAMP(selected_column(picture, names) - count / 2, 0, all - count);
        draw_frame(picture, frames->pdata[i], first, count,
                   CLAMP(room / MAX(all, 1), 1, MAX_TILE_CELLS), sheet);
        tmk_sheet_printf(sheet, TMK_INK_DIM, " %s",
                         tmk_row_text(frames->pdata[i], TMK_HISTORY_EVENT));
        tmk_sheet_end_line(sheet);
    }
}

void tmk_tile_picture_draw(const tmk_tile_picture *picture, tmk_sheet *sheet)
{
    bool is_roomy = tmk_sheet_rows_left(sheet) >= 16;
    sheet->row += is_roomy;
    draw_map(picture, MAX((tmk_sheet_rows_left(sheet) - 6) / 2, 1), sheet);
    sheet->row += is_roomy;
    draw_legend(picture, sheet);
    if (tmk_sheet_is_screen(sheet)) {
        draw_selected(picture, sheet);
    }
    const char *only = tmk_row_text(picture->tiles->pdata[0], TMK_TILE_TILE);
    if (picture->summaries->len > 0 && !(tmk_sheet_is_screen(sheet) && *only == '\0')) {
        int end = end_row(sheet, MAX_SUMMARY_ROWS);
        tmk_sheet_add(sheet, TMK_INK_BOLD, "Summary");
        draw_texts(picture, picture->summaries, true, end, sheet);
    }
    sheet->row += is_roomy;
    draw_history(picture, sheet);
}
