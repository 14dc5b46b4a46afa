/* Puts records on the timeline from a command, as the one batch of a run of its own. */
#pragma once

#include "query/cli/target.h"
#include "schema/timeline.h"

/* A row for the command's option table. It is the agent's option too, so that one TELEMARK_HOST
 * names the host for both. */
#define TMK_PUBLISH_HOST_OPTION                                                                    \
    {                                                                                              \
        .name = "host", .type = TMK_OPTION_TEXT, .placeholder = "NAME",                            \
        .help = "The host to record it under, if not this one"                                     \
    }

/* An id for a record: random, so no other maker of ids has it. */
int64_t tmk_publish_new_id(void);

/* Sends `block`, whose times are on tmk_clock_boot_ns, for `host` ("" for this one), and returns
 * once it is durable. It tries for a few seconds, always under one batch name, so it counts once.
 * It fails at once if the target is a store or no collector has answered at all. */
bool tmk_publish(tmk_target *target, const char *host, const tmk_timeline *block, GError **error);
