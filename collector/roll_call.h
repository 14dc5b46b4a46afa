/* Gathers the answers of the agents that were sent one order.
 *
 * Threads: one at a time. */
#pragma once

#include "rpc/call.h"
#include "telemark/v1/admin.pb-c.h"

typedef struct tmk_roll_call tmk_roll_call;

/* It borrows the answers, which are in order of host, and must not wait. */
typedef void (*tmk_roll_call_sink)(Telemark__V1__HostAnswer **answers, size_t count, void *data);

/* The agents' orders are numbered from `first_order_id`, as they are expected. */
tmk_roll_call *tmk_roll_call_new(tmk_roll_call_sink sink, void *data,
                                 const Telemark__V1__Order *order, uint64_t first_order_id,
                                 int64_t deadline_ns);

/* `agent` is only compared. */
void tmk_roll_call_expect(tmk_roll_call *roll, const void *agent, const char *host,
                          uint64_t run_id);

/* Ignores an answer that it does not await. */
void tmk_roll_call_record(tmk_roll_call *roll, const Telemark__V1__AnswerRequest *answer,
                          const char *host);

/* Answers for an agent that will not, if it is awaited. */
void tmk_roll_call_excuse(tmk_roll_call *roll, const void *agent, tmk_code code,
                          const char *message);

bool tmk_roll_call_is_over(const tmk_roll_call *roll, int64_t now_ns);

/* Hands the sink the answers, the missing ones as timeouts, and frees it. */
void tmk_roll_call_conclude(tmk_roll_call *roll);
