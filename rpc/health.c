#include "rpc/health.h"

#include "grpc/health/v1/health.pb-c.h"
#include "tmk_rpc_services.h"

#include <string.h>

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef Grpc__Health__V1__HealthCheckRequest health_request;
typedef Grpc__Health__V1__HealthCheckResponse health_response;

struct tmk_rpc_health {
    GMutex lock;
    GHashTable *serving;  /* A service's name to NULL if it is not serving. */
    GHashTable *watchers; /* A call to the name that it watches. */
};

static health_response describe_locked(tmk_rpc_health *health, const char *service)
{
    health_response response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    void *serving;
    if (!g_hash_table_lookup_extended(health->serving, service, NULL, &serving)) {
        response.status = STATUS(SERVICE_UNKNOWN);
    } else {
        response.status = serving != NULL ? STATUS(SERVING) : STATUS(NOT_SERVING);
    }
    return response;
}

static void tell_locked(tmk_rpc_health *health, tmk_rpc_call *call, const char *service)
{
    health_response response = describe_locked(health, service);
    g_autoptr(GError) error = NULL;
    if (!tmk_rpc_call_try_send(call, &response.base, &error)) {
        tmk_rpc_call_cancel(call, error);
    }
}

static void check(tmk_rpc_call *call, const void *message, void *data)
{
    const health_request *request = message;
    tmk_rpc_health *health = data;
    g_mutex_lock(&health->lock);
    health_response response = describe_locked(health, request->service);
    g_mutex_unlock(&health->lock);
    if (response.status == STATUS(SERVICE_UNKNOWN)) {
        tmk_rpc_call_fail(call, TMK_NOT_FOUND, "there is no service '%s'", request->service);
    } else {
        tmk_rpc_call_reply(call, &response.base);
    }
}

static void end_watch(tmk_rpc_call *call, const GError *reason, void *data)
{
    tmk_rpc_health *health = data;
    g_mutex_lock(&health->lock);
    g_hash_table_remove(health->watchers, call);
    g_mutex_unlock(&health->lock);
    tmk_rpc_call_finish(call, reason);
}

static void watch(tmk_rpc_call *call, const void *message, void *data)
{
    const health_request *request = message;
    tmk_rpc_health *health = data;
    g_mutex_lock(&health->lock);
    g_hash_table_insert(health->watchers, call, request->service);
    tell_locked(health, call, request->service);
    g_mutex_unlock(&health->lock);
    if (!tmk_rpc_call_on_cancel(call, end_watch, health)) {
        end_watch(call, NULL, health);
    }
}

void tmk_rpc_health_set(tmk_rpc_health *health, const char *service, bool serving)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&health->lock);
    health_response before = describe_locked(health, service);
    g_hash_table_insert(health->serving, g_strdup(service), serving ? health : NULL);
    if (describe_locked(health, service).status == before.status) {
        return;
    }
    GHashTableIter iterator;
    void *call;
    void *watched;
    g_hash_table_iter_init(&iterator, health->watchers);
    while (g_hash_table_iter_next(&iterator, &call, &watched)) {
        if (strcmp(watched, service) == 0) {
            tell_locked(health, call, service);
        }
    }
}

tmk_rpc_service tmk_rpc_health_service(tmk_rpc_health *health)
{
    static const tmk_rpc_method methods[] = {{"Check", check}, {"Watch", watch}, {0}};
    return (tmk_rpc_service){.descriptor = &grpc__health__v1__health__descriptor,
                             .files = tmk_rpc_services_descriptors,
                             .files_size = tmk_rpc_services_descriptors_size,
                             .methods = methods,
                             .data = health};
}

tmk_rpc_health *tmk_rpc_health_new(void)
{
    tmk_rpc_health *health = g_new0(tmk_rpc_health, 1);
    g_mutex_init(&health->lock);
    health->serving = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    health->watchers = g_hash_table_new(NULL, NULL);
    tmk_rpc_health_set(health, "", true);
    return health;
}

void tmk_rpc_health_free(tmk_rpc_health *health)
{
    g_hash_table_unref(health->serving);
    g_hash_table_unref(health->watchers);
    g_mutex_clear(&health->lock);
    g_free(health);
}
