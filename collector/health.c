#include "collector/health.h"

#include "telemark/v1/ingest.pb-c.h"

struct tmk_health {
    tmk_rpc_dispatcher *dispatcher;
    GMutex lock;
    char *problem;
};

tmk_health *tmk_health_new(tmk_rpc_dispatcher *dispatcher)
{
    tmk_health *health = g_new0(tmk_health, 1);
    health->dispatcher = dispatcher;
    g_mutex_init(&health->lock);
    return health;
}

void tmk_health_free(tmk_health *health)
{
    g_mutex_clear(&health->lock);
    g_free(health->problem);
    g_free(health);
}

bool tmk_health_report(tmk_health *health, const char *problem)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&health->lock);
    if (g_strcmp0(problem, health->problem) == 0) {
        return false;
    }
    g_free(health->problem);
    health->problem = g_strdup(problem);
    /* Query and Admin go on serving: they are how someone finds out what is wrong. */
    tmk_rpc_dispatcher_set_serving(health->dispatcher, "", problem == NULL);
    tmk_rpc_dispatcher_set_serving(health->dispatcher, telemark__v1__ingest__descriptor.name,
                                   problem == NULL);
    return true;
}

char *tmk_health_problem(tmk_health *health)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&health->lock);
    return g_strdup(health->problem);
}
