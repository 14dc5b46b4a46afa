/* The agent's own counters (base/stats.h). Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TMK_UPLINK_BATCHES,
    TMK_UPLINK_BYTES,
    TMK_UPLINK_SENT_BYTES,
    TMK_UPLINK_DELIVERED,
    TMK_UPLINK_DEFERRED,
    TMK_UPLINK_REFUSED,
    TMK_UPLINK_LOST,
    TMK_UPLINK_SPOOL_TIME,
    TMK_UPLINK_SPOOL_BYTES,
    TMK_UPLINK_SPOOL_BATCHES
} tmk_uplink_stat;

void tmk_uplink_stats_add(tmk_uplink_stat stat, int64_t amount);
void tmk_uplink_stats_set(tmk_uplink_stat stat, int64_t value);

void tmk_source_stats_count(const char *source, int64_t read_ns, bool failed);
