#include "collector/trigger_limits.h"

#include "base/clock.h"

#define MAX_PAUSE_NS (24 * TMK_HOUR)

enum {
    MAX_REMEMBERED = 4096 /* More than --max-triggers can be. */
};

typedef struct {
    int64_t id, started_ns;
    int64_t claimed_ts; /* As the agent gave it. */
    int64_t fired_ts;
    int64_t pause_ns; /* For so long on each side, the same rule starts no other in its scope. */
    char *host, *rule, *scope;
} started;

struct tmk_trigger_limits {
    GQueue recent; /* Of started, newest first. */
};

static void free_started(void *data)
{
    started *one = data;
    g_free(one->host);
    g_free(one->rule);
    g_free(one->scope);
    g_free(one);
}

tmk_trigger_limits *tmk_trigger_limits_new(void)
{
    return g_new0(tmk_trigger_limits, 1);
}

void tmk_trigger_limits_free(tmk_trigger_limits *limits)
{
    g_queue_clear_full(&limits->recent, free_started);
    g_free(limits);
}

void tmk_trigger_bound_window(tmk_trigger_settings settings, const Telemark__V1__Firing *firing,
                              int64_t now_wall_ns, tmk_capture *capture)
{
    int64_t before_ns = CLAMP(firing->before_ns, 1, settings.window_ns);
    capture->fired_ts = CLAMP(firing->fired_wall, 0, now_wall_ns);
    capture->ts = capture->fired_ts - before_ns;
    capture->duration_ns = before_ns + CLAMP(firing->after_ns, 0, settings.window_ns);
}

int64_t tmk_trigger_limits_find(const tmk_trigger_limits *limits,
                                const Telemark__V1__TriggerRequest *request)
{
    for (const GList *link = limits->recent.head; link != NULL; link = link->next) {
        const started *one = link->data;
        if (one->claimed_ts == request->firing->fired_wall &&
            g_str_equal(one->host, request->host) && g_str_equal(one->rule, request->rule)) {
            return one->id;
        }
    }
    return 0;
}

const char *tmk_trigger_limits_check(const tmk_trigger_limits *limits,
                                     tmk_trigger_settings settings, const tmk_capture *capture,
                                     const Telemark__V1__Firing *firing, int64_t now_ns)
{
    unsigned of_fleet = 0;
    unsigned of_host = 0;
    for (const GList *link = limits->recent.head; link != NULL; link = link->next) {
        const started *one = link->data;
        /* The pause may have been shortened since. */
        if (ABS(capture->fired_ts - one->fired_ts) < MIN(one->pause_ns, firing->pause_ns) &&
            g_str_equal(one->rule, capture->rule) && g_str_equal(one->scope, capture->scope)) {
            return "the rule has just fired on a host with the same label (--trigger-pause)";
        }
        if (now_ns - one->started_ns < TMK_MINUTE) {
            of_fleet++;
            of_host += g_str_equal(one->host, capture->fired_by);
        }
    }
    if (of_fleet >= settings.per_minute) {
        return "the fleet has had its captures for this minute (the collector's --max-triggers)";
    }
    /* No host takes more than it leaves, so a few noisy ones cannot silence the rest. */
    return of_host < settings.per_minute - of_fleet ? NULL
                                                    : "this host has had its share of the minute's "
                                                      "captures (the collector's --max-triggers)";
}

void tmk_trigger_limits_charge(tmk_trigger_limits *limits, const tmk_capture *capture,
                               const Telemark__V1__Firing *firing, int64_t now_ns)
{
    started one = {.id = capture->id,
                   .started_ns = now_ns,
                   .claimed_ts = firing->fired_wall,
                   .fired_ts = capture->fired_ts,
                   .pause_ns = MIN(firing->pause_ns, MAX_PAUSE_NS),
                   .host = g_strdup(capture->fired_by),
                   .rule = g_strdup(capture->rule),
                   .scope = g_strdup(capture->scope)};
    g_queue_push_head(&limits->recent, g_memdup2(&one, sizeof one));
    if (limits->recent.length > MAX_REMEMBERED) {
        free_started(g_queue_pop_tail(&limits->recent));
    }
}
