#include "collector/roll_call.h"

#include "base/protobuf.h"
#include "schema/message.h"

enum {
    MAX_ANSWER_BYTES = 1024,
    MAX_TUNE_RESULT_BYTES = 32 << 10
};

typedef struct {
    const void *agent;
    uint64_t run_id;
    Telemark__V1__HostAnswer answer;     /* Owns its strings and `tune`. */
    Telemark__V1__CaptureResult capture; /* Owns its string. */
} entry;

struct tmk_roll_call {
    tmk_roll_call_sink sink;
    void *data;
    Telemark__V1__Order__ActionCase action;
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
    g_free(item->capture.sched_problem);
    tmk_message_free(item->answer.tune);
    g_free(item);
}

tmk_roll_call *tmk_roll_call_new(tmk_roll_call_sink sink, void *data,
                                 const Telemark__V1__Order *order, uint64_t first_order_id,
                                 int64_t deadline_ns)
{
    tmk_roll_call *roll = g_new(tmk_roll_call, 1);
    *roll = (tmk_roll_call){
        .sink = sink,
        .data = data,
        .action = order->action_case,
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

static char *shortened(const char *text)
{
    return g_utf8_make_valid(text, (gssize)strnlen(text, MAX_ANSWER_BYTES));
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
    item->answer.message = shortened(message);
    item->answer.code = code;
}

static void keep_tune_result(entry *item, const Telemark__V1__TuneResult *result)
{
    g_autoptr(GBytes) packed = tmk_message_pack(&result->base);
    size_t size = g_bytes_get_size(packed);
    if (size <= MAX_TUNE_RESULT_BYTES) {
        item->answer.tune = tmk_message_unpack(&telemark__v1__tune_result__descriptor,
                                               g_bytes_get_data(packed, NULL), size, NULL);
    }
    if (item->answer.tune == NULL) {
        g_free(item->answer.message);
        item->answer.message = g_strdup("the agent obeyed, but its values are too long to show");
        item->answer.code = TMK_RESOURCE_EXHAUSTED;
    }
}

void tmk_roll_call_record(tmk_roll_call *roll, const Telemark__V1__AnswerRequest *answer,
                          const char *host)
{
    uint64_t index = answer->order_id - roll->first_order_id;
    entry *item = index < roll->entries->len ? roll->entries->pdata[index] : NULL;
    if (item == NULL || item->run_id != answer->run_id ||
        (host != NULL && !g_str_equal(host, item->answer.host)) ||
        !g_hash_table_contains(roll->awaited, item->agent)) {
        return;
    }
    tmk_roll_call_excuse(roll, item->agent, (tmk_code)answer->code, answer->message);
    if (roll->action == TELEMARK__V1__ORDER__ACTION_TUNE && answer->tune != NULL) {
        keep_tune_result(item, answer->tune);
    }
    if (roll->action == TELEMARK__V1__ORDER__ACTION_CAPTURE && answer->capture != NULL) {
        telemark__v1__capture_result__init(&item->capture);
        item->capture.sched_held_ns = answer->capture->sched_held_ns;
        item->capture.sched_rows = answer->capture->sched_rows;
        item->capture.frames = answer->capture->frames;
        item->capture.began_wall = answer->capture->began_wall;
        item->capture.sched_problem = shortened(answer->capture->sched_problem);
        item->answer.capture = &item->capture;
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
    roll->sink(answers, roll->entries->len, roll->data);
    g_hash_table_unref(roll->awaited);
    g_ptr_array_unref(roll->entries);
    g_free(roll);
}
