#include "query/cli/marks.h"

#include "base/clock.h"
#include "base/readable.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    NAME,
    LATEST,
    COUNT
};

static GPtrArray *keep_matching(const GPtrArray *marks, const char *text)
{
    GPtrArray *matching = g_ptr_array_new();
    for (size_t i = 0; i < marks->len; i++) {
        const char *name = tmk_row_text(marks->pdata[i], NAME);
        if (strcmp(name, text) == 0) {
            g_ptr_array_set_size(matching, 0);
            g_ptr_array_add(matching, marks->pdata[i]);
            break;
        }
        if (strstr(name, text) != NULL || tmk_glob_match(text, name)) {
            g_ptr_array_add(matching, marks->pdata[i]);
        }
    }
    return matching;
}

static bool fail_for_no_mark(const GPtrArray *marks, const char *text, GError **error)
{
    g_autofree const char **names = g_new0(const char *, marks->len + 1);
    for (size_t i = 0; i < marks->len; i++) {
        names[i] = tmk_row_text(marks->pdata[i], NAME);
    }
    g_autofree char *hint = tmk_did_you_mean(text, names);
    return tmk_fail(error, TMK_NOT_FOUND, "'%s' is neither a time nor a mark%s", text,
                    *hint != '\0' ? hint
                                  : "; give a time like 10m (ago), 14:03 or 2026-03-01T14:03:07Z, "
                                    "or the text of a `telemark mark`");
}

bool tmk_marks_find(tmk_target *target, tmk_report *report, const char *text, int64_t since,
                    int64_t *ts, GError **error)
{
    if (tmk_time_parse_end(text, tmk_clock_wall_ns(), since, ts, NULL)) {
        return true;
    }
    g_autoptr(GPtrArray) marks =
        tmk_target_rows(target,
                        TMK_SQL("SELECT name, max(ts), count(*) FROM events WHERE class = 'mark'"
                                " GROUP BY name ORDER BY 2 DESC"),
                        error);
    if (marks == NULL) {
        return false;
    }
    g_autoptr(GPtrArray) matching = keep_matching(marks, text);
    if (matching->len == 0) {
        return fail_for_no_mark(marks, text, error);
    }
    const Telemark__V1__Row *mark = matching->pdata[0];
    if (matching->len > 1) {
        return tmk_fail(error, TMK_NOT_FOUND,
                        "'%s' matches %u marks, of which the latest are '%s' and '%s'; give more "
                        "of the text",
                        text, matching->len, tmk_row_text(mark, NAME),
                        tmk_row_text(matching->pdata[1], NAME));
    }
    *ts = tmk_row_int(mark, LATEST);
    g_autoptr(GString) time = g_string_new(NULL);
    tmk_readable_time(time, *ts);
    const char *name = tmk_row_text(mark, NAME);
    if (tmk_row_int(mark, COUNT) > 1) {
        tmk_report_note(report, "%" PRId64 " marks say '%s'; this is the latest, at %s.",
                        tmk_row_int(mark, COUNT), name, time->str);
    } else if (!g_str_equal(name, text)) { /* It may have been meant as a time, such as 10. */
        tmk_report_note(report, "'%s' is taken for the mark '%s', at %s.", text, name, time->str);
    }
    return true;
}

bool tmk_marks_next(tmk_target *target, int64_t ts, int64_t *next, GError **error)
{
    g_autoptr(GPtrArray) rows = tmk_target_rows(
        target,
        TMK_SQL("SELECT ifnull(min(ts), ?2) FROM events WHERE class = 'mark' AND ts > ?1",
                tmk_sql_int(ts), tmk_sql_int(TMK_NO_UNTIL)),
        error);
    if (rows != NULL) {
        *next = tmk_row_int(rows->pdata[0], 0);
    }
    return rows != NULL;
}
