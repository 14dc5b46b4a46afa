#include "schema/change_event.h"

#include "base/clock.h"
#include "base/json.h"
#include "schema/id.h"

#include <unistd.h>

static char *describe(const tmk_change *change)
{
    const char *const pairs[][2] = {{"program", change->program},
                                    {"by", change->origin},
                                    {"option", change->name},
                                    {"from", change->before},
                                    {"to", change->after}};
    tmk_json_writer json = {.out = g_string_new(NULL)};
    tmk_json_begin_object(&json);
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        tmk_json_key(&json, pairs[i][0]);
        tmk_json_string(&json, pairs[i][1]);
    }
    tmk_json_end_object(&json);
    return g_string_free(json.out, FALSE);
}

tmk_timeline *tmk_change_event_new(const tmk_change *change)
{
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *name = g_strdup_printf("%s=%s", change->name, change->after);
    g_autofree char *args = describe(change);
    tmk_timeline *block = tmk_timeline_new();
    tmk_event_record event = {.id = tmk_id(tmk_id_base(unique, strlen(unique)), 0),
                              .ts = tmk_clock_boot_ns(),
                              .pid = getpid(),
                              .tid = getpid(),
                              .class_name = tmk_timeline_intern(block, "tuning"),
                              .name = tmk_timeline_intern(block, name),
                              .args = tmk_timeline_intern(block, args)};
    tmk_timeline_add(block, TMK_EVENTS, &event);
    return block;
}
