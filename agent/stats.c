#include "agent/stats.h"

#include "base/stats.h"

#include <glib.h>

static const tmk_stat uplink_stats[] = {
    [TMK_UPLINK_BATCHES] = {"batches", TMK_STAT_TOTAL, "", "Batches spooled"},
    [TMK_UPLINK_BYTES] = {"bytes", TMK_STAT_TOTAL, "bytes", "Their size"},
    [TMK_UPLINK_SENT_BYTES] = {"sent_bytes", TMK_STAT_TOTAL, "bytes",
                               "Batches and layouts sent, each time that they were"},
    [TMK_UPLINK_DELIVERED] = {"delivered", TMK_STAT_TOTAL, "", "Batches acknowledged"},
    [TMK_UPLINK_DEFERRED] = {"deferred", TMK_STAT_TOTAL, "", "Times that a batch was put off"},
    [TMK_UPLINK_REFUSED] = {"refused", TMK_STAT_TOTAL, "", "Batches that the collector refused"},
    [TMK_UPLINK_LOST] = {"lost", TMK_STAT_TOTAL, "", "Spooled batches that became gaps"},
    [TMK_UPLINK_SPOOL_TIME] = {"spool_time", TMK_STAT_TOTAL, "ns", "Time writing the spool"},
    [TMK_UPLINK_SPOOL_BYTES] = {"spool_bytes", TMK_STAT_LEVEL, "bytes", "What the spool holds"},
    [TMK_UPLINK_SPOOL_BATCHES] = {"spool_batches", TMK_STAT_LEVEL, "", "Batches not yet delivered"},
};

enum {
    READS,
    READ_TIME,
    FAILURES
};

static const tmk_stat source_stats[] = {
    [READS] = {"reads", TMK_STAT_TOTAL, "", "Rounds in which it was due to be read"},
    [READ_TIME] = {"read_time", TMK_STAT_TOTAL, "ns", "How long they took"},
    [FAILURES] = {"failures", TMK_STAT_TOTAL, "", "Those in which it was failing or stuck"},
};

static const tmk_stats_class uplink_class = {"uplink", "The agent's batches and its spool",
                                             uplink_stats, G_N_ELEMENTS(uplink_stats), NULL};
static const tmk_stats_class source_class = {"source", "What each source costs", source_stats,
                                             G_N_ELEMENTS(source_stats), NULL};

void tmk_uplink_stats_add(tmk_uplink_stat stat, int64_t amount)
{
    tmk_stats_add(tmk_stats_child(NULL, &uplink_class, ""), stat, amount);
}

void tmk_uplink_stats_set(tmk_uplink_stat stat, int64_t value)
{
    tmk_stats_set(tmk_stats_child(NULL, &uplink_class, ""), stat, value);
}

void tmk_source_stats_count(const char *source, int64_t read_ns, bool failed)
{
    tmk_stats_node *node = tmk_stats_child(NULL, &source_class, source);
    tmk_stats_add(node, READS, 1);
    tmk_stats_add(node, READ_TIME, read_ns);
    tmk_stats_add(node, FAILURES, failed);
}
