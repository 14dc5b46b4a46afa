#include "collector/roll_call.h"

#include "telemark/v1/admin.pb-c.h"

enum {
    MAX_ANSWER_BYTES = 512
};

typedef struct {
    const void *agent;
    uint64_t run_id;
    Telemark__V1__HostAnswer answer; /* Owns its strings. */
} entry;

struct tmk_roll_call {
    tmk_rpc_call *call;
    uint64_t first_order_id;
    int64_t deadline_ns;
    GPtrArray *entries;  /* By order id. */
    GHashTable *awaited; /* From agent to entry. */
};

static void free_entry(void *data)
{
    entry *item = data;
    g_free(item->answer.host);
    g_free(item->answer.message);
    g_free(item);
}

tmk_roll_call *tmk_roll_call_new(tmk_rpc_call *call, uint64_t first_order_id, int64_t deadline_ns)
{
    tmk_roll_call *roll = g_new(tmk_roll_call, 1);
    *roll = (tmk_roll_call){
        .call = call,
        .first_order_id = first_order_id,
        .deadline_ns = deadline_ns,
        .entries = g_ptr_array_new_with_free_func(free_entry),
        .awaited = g_hash_table_new(NULL, NULL),
    };
    return roll;
}

void tmk_roll_call_expect(tmk_roll_call *roll, const void *agent, const char *host, uint64_t run_id)
{
    entry *item = g_new(entry, 1);
    *item = (entry){.agent = agent, .run_id = run_id, .answer = TELEMARK__V1__HOST_ANSWER__INIT};
    item->answer.host = g_strdup(host);
    item->answer.code = TMK_DEADLINE_EXCEEDED;
    item->answer.message = g_strdup("the agent did not answer in time");
    g_ptr_array_add(roll->entries, item);
    g_hash_table_insert(roll->awaited, (void *)agent, item);
}

void tmk_roll_call_excuse(tmk_roll_call *roll, const void *agent, tmk_code code,
                          const char *message)
{
    entry *item = g_hash_table_lookup(roll->awaited, agent);
    if (item == NULL) {
        return;
    }
    g_hash_table_remove(roll->awaited, agent);
    g_free(item->answer.message);
    item->answer.message = g_utf8_make_valid(message, (gssize)strnlen(message, MAX_ANSWER_BYTES));
    item->answer.code = code;
}

void tmk_roll_call_record(tmk_roll_call *roll, const Telemark__V1__AnswerRequest *answer)
{
    uint64_t index = answer->order_id - roll->first_order_id;
    const entry *item = index < roll->entries->len ? roll->entries->pdata[index] : NULL;
    if (item != NULL && item->run_id == answer->run_id) {
        tmk_roll_call_excuse(roll, item->agent, (tmk_code)answer->code, answer->message);
    }
}

bool tmk_roll_call_is_over(const tmk_roll_call *roll, int64_t now_ns)
{
    return g_hash_table_size(roll->awaited) == 0 || now_ns >= roll->deadline_ns;
}

static int compare_hosts(const void *one, const void *other)
{
    return strcmp((*(entry *const *)one)->answer.host, (*(entry *const *)other)->answer.host);
}

void tmk_roll_call_conclude(tmk_roll_call *roll)
{
    g_ptr_array_sort(roll->entries, compare_hosts);
    g_autofree Telemark__V1__HostAnswer **answers =
        g_new(Telemark__V1__HostAnswer *, roll->entries->len);
    for (guint i = 0; i < roll->entries->len; i++) {
        answers[i] = &((entry *)roll->entries->pdata[i])->answer;
    }
    Telemark__V1__FlushResponse response = TELEMARK__V1__FLUSH_RESPONSE__INIT;
    response.n_answers = roll->entries->len;
    response.answers = answers;
    tmk_rpc_call_reply(roll->call, &response.base);
    g_hash_table_unref(roll->awaited);
    g_ptr_array_unref(roll->entries);
    g_free(roll);
}
