#include "base/error.h"

#include <errno.h>

GQuark tmk_error_quark(void)
{
    return g_quark_from_static_string("telemark");
}

tmk_code tmk_error_code(const GError *error)
{
    if (error == NULL) {
        return TMK_OK;
    }
    return error->domain == TMK_ERROR ? (tmk_code)error->code : TMK_UNKNOWN;
}

const char *tmk_code_name(tmk_code code)
{
    static const char *const names[] = {
        [TMK_OK] = "ok",
        [TMK_CANCELLED] = "canceled",
        [TMK_UNKNOWN] = "unknown",
        [TMK_INVALID_ARGUMENT] = "invalid_argument",
        [TMK_DEADLINE_EXCEEDED] = "deadline_exceeded",
        [TMK_NOT_FOUND] = "not_found",
        [TMK_ALREADY_EXISTS] = "already_exists",
        [TMK_PERMISSION_DENIED] = "permission_denied",
        [TMK_RESOURCE_EXHAUSTED] = "resource_exhausted",
        [TMK_FAILED_PRECONDITION] = "failed_precondition",
        [TMK_ABORTED] = "aborted",
        [TMK_OUT_OF_RANGE] = "out_of_range",
        [TMK_UNIMPLEMENTED] = "unimplemented",
        [TMK_INTERNAL] = "internal",
        [TMK_UNAVAILABLE] = "unavailable",
        [TMK_DATA_LOSS] = "data_loss",
        [TMK_UNAUTHENTICATED] = "unauthenticated",
    };
    return names[(unsigned)code < G_N_ELEMENTS(names) ? code : TMK_UNKNOWN];
}

tmk_code tmk_code_from_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
    case ENODEV:
        return TMK_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return TMK_PERMISSION_DENIED;
    case EEXIST:
    case EADDRINUSE:
        return TMK_ALREADY_EXISTS;
    case ENOSPC:
    case EDQUOT:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return TMK_RESOURCE_EXHAUSTED;
    case EINVAL:
    case EISDIR:
    case ENAMETOOLONG:
        return TMK_INVALID_ARGUMENT;
    case ENOSYS:
    case EOPNOTSUPP:
        return TMK_UNIMPLEMENTED;
    case ETIMEDOUT:
        return TMK_DEADLINE_EXCEEDED;
    default:
        return TMK_UNAVAILABLE;
    }
}
