#include "collector/permissions.h"

#include "collector/methods/method.h"

/* The dispatcher's own, which any token may call. */
static const char *const common_methods[] = {"grpc.health.v1.Health/Check",
                                             "grpc.health.v1.Health/Watch",
                                             "tmk.rpc.v1.Reflection/Describe", NULL};

bool tmk_permit_method(const tmk_token *token, const char *method, GError **error)
{
    int place = tmk_method_find(method);
    if (place < 0) {
        return g_strv_contains(common_methods, method) ||
               tmk_fail(
                   error, TMK_UNIMPLEMENTED,
                   "this collector permits no method '%.255s'; it may be older than the client",
                   method);
    }
    unsigned roles = tmk_methods[place]->roles;
    return token->role == TMK_ROLE_ADMIN || (roles & 1U << token->role) != 0 ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "the token '%s' has the role %s, and %s needs %sadmin", token->name,
                    tmk_role_names[token->role], method,
                    roles == TMK_FOR_PUBLISH ? "publish or "
                    : roles == TMK_FOR_READ  ? "read or "
                                             : "");
}

bool tmk_permit_request(const char *host, const char *method, const void *request, GError **error)
{
    int place = tmk_method_find(method);
    return place < 0 || tmk_methods[place]->check_host == NULL ||
           tmk_methods[place]->check_host(host, request, error);
}

bool tmk_permit_host(const char *bound, const char *claimed, GError **error)
{
    return g_str_equal(bound, claimed) ||
           tmk_fail(error, TMK_PERMISSION_DENIED,
                    "the token is bound to the host '%s' and cannot speak for '%.255s'; check "
                    "--host, or use that host's token",
                    bound, claimed);
}
