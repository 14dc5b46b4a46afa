#include "schema/crash_events.h"

#include "base/crash.h"
#include "base/json.h"
#include "base/log.h"
#include "schema/id.h"

enum {
    WALL,
    PID,
    TID,
    PROGRAM,
    VERSION,
    SIGNAL,
    FIELDS
};

static char *describe(char **fields, char **lines)
{
    tmk_json_writer json = {.out = g_string_new(NULL)};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "signal");
    tmk_json_string(&json, fields[SIGNAL]);
    tmk_json_key(&json, "version");
    tmk_json_string(&json, fields[VERSION]);
    tmk_json_key(&json, "message");
    tmk_json_string(&json, lines[0]);
    tmk_json_key(&json, "backtrace");
    tmk_json_begin_array(&json);
    for (char **frame = lines + 1; *frame != NULL && **frame != '\0'; frame++) {
        tmk_json_string(&json, *frame);
    }
    tmk_json_end_array(&json);
    tmk_json_end_object(&json);
    return g_string_free(json.out, FALSE);
}

static bool parse(const char *text, int64_t maximum, int64_t *number)
{
    return g_ascii_string_to_signed(text, 10, 0, maximum, number, NULL);
}

static bool add_event(tmk_timeline *block, const char *crash, int64_t wall_offset_ns)
{
    g_auto(GStrv) lines = g_strsplit(crash, "\n", -1);
    if (g_strv_length(lines) < 2) {
        return false;
    }
    g_auto(GStrv) fields = g_strsplit(lines[0], " ", -1);
    tmk_event_record event = {.id = tmk_id(tmk_id_base(lines[0], strlen(lines[0])), 0)};
    if (g_strv_length(fields) != FIELDS || !parse(fields[WALL], INT64_MAX / 2, &event.ts) ||
        !parse(fields[PID], INT32_MAX, &event.pid) || !parse(fields[TID], INT32_MAX, &event.tid)) {
        return false;
    }
    g_autofree char *args = describe(fields, lines + 1);
    event.ts -= wall_offset_ns;
    event.class_name = tmk_timeline_intern(block, "crash");
    event.name = tmk_timeline_intern(block, fields[PROGRAM]);
    event.args = tmk_timeline_intern(block, args);
    tmk_timeline_add(block, TMK_EVENTS, &event);
    tmk_log_info("recording on the timeline that earlier, %s", lines[1]);
    return true;
}

tmk_timeline *tmk_crash_events_read(const char *path, int64_t wall_offset_ns)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, NULL)) {
        return NULL;
    }
    text[MIN(size, (gsize)2 * TMK_CRASH_RECORD_BYTES)] = '\0';
    tmk_timeline *block = tmk_timeline_new();
    g_auto(GStrv) crashes = g_strsplit(text, "\n" TMK_CRASH_HEADER " ", -1);
    bool whole = *crashes != NULL && **crashes == '\0';
    for (guint i = 1; *crashes != NULL && crashes[i] != NULL; i++) {
        whole &= add_event(block, crashes[i], wall_offset_ns);
    }
    if (!whole) {
        tmk_log_warn("'%s' tells of a crash that cannot be read, so the timeline lacks it", path);
    }
    return block;
}
