/* The one way to fail: return false or NULL and set a GError whose code is one of gRPC's, so that
 * it crosses the RPC unchanged. The message names the cause and the mend. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TMK_ERROR (tmk_error_quark())
GQuark tmk_error_quark(void);

typedef enum {
    TMK_OK = 0,
    TMK_CANCELLED = 1,
    TMK_UNKNOWN = 2,
    TMK_INVALID_ARGUMENT = 3,
    TMK_DEADLINE_EXCEEDED = 4,
    TMK_NOT_FOUND = 5,
    TMK_ALREADY_EXISTS = 6,
    TMK_PERMISSION_DENIED = 7,
    TMK_RESOURCE_EXHAUSTED = 8,
    TMK_FAILED_PRECONDITION = 9,
    TMK_ABORTED = 10,
    TMK_OUT_OF_RANGE = 11,
    TMK_UNIMPLEMENTED = 12,
    TMK_INTERNAL = 13,
    TMK_UNAVAILABLE = 14,
    TMK_DATA_LOSS = 15,
    TMK_UNAUTHENTICATED = 16,
} tmk_code;

/* Sets *error, unless `error` is NULL, and gives false: `return tmk_fail(error, code, ...)`. */
#define tmk_fail(error, code, ...) (g_set_error(error, TMK_ERROR, code, __VA_ARGS__), tmk_failed())

static inline bool tmk_failed(void)
{
    return false;
}

/* TMK_OK for NULL, and TMK_UNKNOWN for an error of another domain. */
tmk_code tmk_error_code(const GError *error);

/* In lower case, such as "not_found". */
const char *tmk_code_name(tmk_code code);

tmk_code tmk_code_from_errno(int number);
