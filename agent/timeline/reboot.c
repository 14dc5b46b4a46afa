#include "agent/timeline/reboot.h"

#include "base/json.h"
#include "base/log.h"
#include "schema/id.h"

#include <string.h>

static void add_event(const char *host, const char *previous, const char *current,
                      tmk_batcher *batcher)
{
    g_autoptr(GString) args = g_string_new(NULL);
    tmk_json_writer json = {.out = args};
    tmk_json_begin_object(&json);
    tmk_json_key(&json, "boot_id");
    tmk_json_string(&json, current);
    tmk_json_key(&json, "previous_boot_id");
    tmk_json_string(&json, previous);
    tmk_json_end_object(&json);

    g_autofree char *origin = g_strconcat("reboot:", current, host, NULL);
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_event_record event = {.id = tmk_id(tmk_id_base(origin, strlen(origin)), 0),
                              .ts = 0, /* On the boot clock. */
                              .class_name = tmk_timeline_intern(block, "host"),
                              .name = tmk_timeline_intern(block, "reboot"),
                              .args = tmk_timeline_intern(block, args->str)};
    tmk_timeline_add(block, TMK_EVENTS, &event);
    tmk_batcher_add_timeline(batcher, TMK_AGENT_SOURCE, block);
}

/* NULL unless the file holds a UUID. */
static char *read_id(const char *path)
{
    g_autofree char *text = NULL;
    bool valid =
        g_file_get_contents(path, &text, NULL, NULL) && g_uuid_string_is_valid(g_strstrip(text));
    return valid ? g_ascii_strdown(text, -1) : NULL;
}

void tmk_reboot_report(const char *state_path, const tmk_identity *identity, tmk_batcher *batcher)
{
    /* It names the clock that stamps the event, so --root has no say in it. */
    g_autofree char *current = read_id("/proc/sys/kernel/random/boot_id");
    g_autofree char *path = g_build_filename(state_path, "boot-id", NULL);
    g_autofree char *previous = read_id(path);
    if (current == NULL || g_strcmp0(previous, current) == 0) {
        return;
    }
    if (previous != NULL) {
        add_event(identity->origin.host, previous, current, batcher);
    }
    g_autofree char *line = g_strconcat(current, "\n", NULL);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(path, line, -1, &error)) {
        tmk_log_warn("cannot keep the id of this boot: %s", error->message);
    }
}
