/* What every unit test includes: cmocka, after the headers that it needs first. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Fails, showing the message, if `error` is set. */
#define assert_no_error(error) assert_string_equal((error) != NULL ? (error)->message : "", "")

static inline void assert_contains(const char *text, const char *part)
{
    if (text == NULL || strstr(text, part) == NULL) {
        fail_msg("'%s' does not contain '%s'", text != NULL ? text : "(null)", part);
    }
}
