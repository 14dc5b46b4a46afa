#include "rpc/stats.h"

#include "base/stats.h"

enum {
    STARTED,
    OPEN
};

static const tmk_stat method_stats[] = {
    [STARTED] = {"started", TMK_STAT_TOTAL, "", "Calls started"},
    [OPEN] = {"open", TMK_STAT_LEVEL, "", "Calls that have not ended"},
};

enum {
    CALLS,
    CALL_TIME
};

static const tmk_stat code_stats[] = {
    [CALLS] = {"calls", TMK_STAT_TOTAL, "", "Calls that ended with this code"},
    [CALL_TIME] = {"call_time", TMK_STAT_TOTAL, "ns", "How long they took"},
};

enum {
    CONNECTIONS,
    ACCEPTED,
    REFUSED
};

static const tmk_stat server_stats[] = {
    [CONNECTIONS] = {"connections", TMK_STAT_LEVEL, "", "Open connections"},
    [ACCEPTED] = {"accepted", TMK_STAT_TOTAL, "", "Connections accepted"},
    [REFUSED] = {"refused_calls", TMK_STAT_TOTAL, "", "Calls that a limit kept from starting"},
};

static const tmk_stats_class method_class = {"method", "Calls by method", method_stats,
                                             G_N_ELEMENTS(method_stats), NULL};
static const tmk_stats_class code_class = {"code", "Calls by method and status code", code_stats,
                                           G_N_ELEMENTS(code_stats), NULL};
static const tmk_stats_class server_class = {"server", "The RPC server", server_stats,
                                             G_N_ELEMENTS(server_stats), NULL};

/* Without the package. */
static tmk_stats_node *node_of(const char *method)
{
    const char *dot = strrchr(method, '.');
    return tmk_stats_child(NULL, &method_class, dot != NULL ? dot + 1 : method);
}

void tmk_rpc_count_start(const char *method)
{
    tmk_stats_node *node = node_of(method);
    tmk_stats_add(node, STARTED, 1);
    tmk_stats_add(node, OPEN, 1);
}

void tmk_rpc_count_end(const char *method, tmk_code code, int64_t duration_ns)
{
    tmk_stats_node *node = node_of(method);
    tmk_stats_add(node, OPEN, -1);
    tmk_stats_node *ended = tmk_stats_child(node, &code_class, tmk_code_name(code));
    tmk_stats_add(ended, CALLS, 1);
    tmk_stats_add(ended, CALL_TIME, duration_ns);
}

void tmk_rpc_count_connection(int change)
{
    tmk_stats_node *node = tmk_stats_child(NULL, &server_class, "");
    tmk_stats_add(node, CONNECTIONS, change);
    tmk_stats_add(node, ACCEPTED, change > 0);
}

void tmk_rpc_count_refusal(void)
{
    tmk_stats_add(tmk_stats_child(NULL, &server_class, ""), REFUSED, 1);
}
