/* What a host's answer to a capture means. Any thread may call. */
#pragma once

#include "telemark/v1/admin.pb-c.h"

/* "saved", "partial" or "failed". *reason is empty for the first, and lasts as long as `answer`. */
const char *tmk_capture_outcome_of(const Telemark__V1__HostAnswer *answer, int64_t window_ns,
                                   const char **reason);
