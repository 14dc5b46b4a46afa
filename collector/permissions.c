#include "collector/permissions.h"

#include "base/protobuf.h"
#include "schema/message.h"
#include "telemark/v1/ingest.pb-c.h"

enum {
    ADMIN_ALONE = 0,
    PUBLISH = 1 << TMK_ROLE_PUBLISH,
    READ = 1 << TMK_ROLE_READ,
};

static bool check_host(const char *bound, const char *claimed, GError **error)
{
    return g_str_equal(bound, claimed) ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "the token is bound to the host '%s' and cannot speak for '%.255s'; check "
                    "--host, or use that host's token",
                    bound, claimed);
}

/* The whole call fails, so that an agent with the wrong token keeps its batches. One that cannot be
 * unpacked, or has no origin, is the store's to refuse. */
static bool check_publish(const char *host, const void *message, GError **error)
{
    const Telemark__V1__PublishRequest *request = message;
    for (size_t i = 0; i < request->n_batches; i++) {
        g_autoptr(Telemark__V1__Batch) batch =
            tmk_message_unpack(&telemark__v1__batch__descriptor, request->batches[i].data,
                               request->batches[i].len, NULL);
        if (batch != NULL && batch->origin != NULL &&
            !check_host(host, batch->origin->host, error)) {
            return false;
        }
    }
    return true;
}

static bool check_orders(const char *host, const void *request, GError **error)
{
    return check_host(host, ((const Telemark__V1__OrdersRequest *)request)->host, error);
}

static bool check_trigger(const char *host, const void *request, GError **error)
{
    return check_host(host, ((const Telemark__V1__TriggerRequest *)request)->host, error);
}

typedef struct {
    const char *method;
    unsigned roles; /* Besides admin. */
    bool (*check)(const char *host, const void *request, GError **error);
} rule;

/* A method that is not listed is refused to everyone. */
static const rule rules[] = {
    {"grpc.health.v1.Health/Check", PUBLISH | READ, NULL},
    {"grpc.health.v1.Health/Watch", PUBLISH | READ, NULL},
    {"tmk.rpc.v1.Reflection/Describe", PUBLISH | READ, NULL},
    {"telemark.v1.Ingest/Publish", PUBLISH, check_publish},
    {"telemark.v1.Ingest/Orders", PUBLISH, check_orders},
    {"telemark.v1.Ingest/Answer", PUBLISH, NULL}, /* The roll call knows whose order it was. */
    {"telemark.v1.Ingest/Trigger", PUBLISH, check_trigger},
    {"telemark.v1.Query/Sql", READ, NULL},
    {"telemark.v1.Query/Export", READ, NULL},
    {"telemark.v1.Query/Metrics", READ, NULL},
    {"telemark.v1.Admin/Status", READ, NULL},
    {"telemark.v1.Admin/Flush", ADMIN_ALONE, NULL},
    {"telemark.v1.Admin/Capture", ADMIN_ALONE, NULL},
    {"telemark.v1.Admin/DeleteCapture", ADMIN_ALONE, NULL},
    {"telemark.v1.Admin/Tune", ADMIN_ALONE, NULL},
    {"telemark.v1.Admin/CheckStore", ADMIN_ALONE, NULL},
    {"telemark.v1.Admin/Backup", ADMIN_ALONE, NULL},
};

static const rule *find_rule(const char *method)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (g_str_equal(rules[i].method, method)) {
            return &rules[i];
        }
    }
    return NULL;
}

bool tmk_permit_method(const tmk_token *token, const char *method, GError **error)
{
    const rule *found = find_rule(method);
    if (found == NULL) {
        return tmk_fail(
            error, TMK_UNIMPLEMENTED,
            "this collector permits no method '%.255s'; it may be older than the client", method);
    }
    return token->role == TMK_ROLE_ADMIN || (found->roles & 1U << token->role) != 0 ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "the token '%s' has the role %s, and %s needs %sadmin", token->name,
                    tmk_role_names[token->role], method,
                    found->roles == PUBLISH ? "publish or "
                    : found->roles == READ  ? "read or "
                                            : "");
}

bool tmk_permit_request(const char *host, const char *method, const void *request, GError **error)
{
    const rule *found = find_rule(method);
    return found->check == NULL || found->check(host, request, error);
}
