/* What no import can set up: flows from one host to another. */
#include "tests/unit/unit.h"

#include "query/formats/export.h"
#include "schema/timeline.h"
#include "tests/unit/storage/scratch_store.h"

/* One span of 5 us on pid and tid 7, which holds a point of the flow 9. */
static void add_host(scratch_store *store, const char *host, int64_t id, int64_t role)
{
    g_autoptr(tmk_timeline) block = tmk_timeline_new();
    tmk_span_record span = {.id = id, .ts = id * 10000, .dur = 5000, .pid = 7, .tid = 7};
    tmk_timeline_add(block, TMK_SPANS, &span);
    tmk_timeline_add(block, TMK_FLOWS, &(tmk_flow_record){9, span.ts, id, role});
    scratch_store_add_block(store, host, (uint64_t)id, block);
}

static bool query(void *engine, const Telemark__V1__SqlRequest *request, tmk_result_sink sink,
                  void *data, GError **error)
{
    return tmk_engine_query(engine, request, sink, data, error);
}

static bool append(void *text, const char *bytes, size_t size, G_GNUC_UNUSED GError **error)
{
    g_string_append_len(text, bytes, (gssize)size);
    return true;
}

static char *export_hosts(const char *glob, int64_t expected_flows)
{
    g_autoptr(scratch_store) store = scratch_store_new();
    add_host(store, "web", 1, TMK_FLOW_BEGIN);
    add_host(store, "db", 2, TMK_FLOW_END);
    g_autoptr(tmk_engine) engine = tmk_engine_open(store->path, NULL);
    GString *text = g_string_new(NULL);
    tmk_export_request request = {.format = &tmk_export_chrome,
                                  .since = INT64_MIN,
                                  .until = INT64_MAX,
                                  .host_glob = glob,
                                  .query = query,
                                  .source = engine,
                                  .write = append,
                                  .destination = text};
    g_autoptr(tmk_export_result) result = tmk_export(&request, NULL);
    assert_non_null(result);
    assert_int_equal(result->flows, expected_flows);
    g_strdelimit(text->str, "\"", '\'');
    return g_string_free(text, FALSE);
}

static void a_flow_joins_the_threads_of_two_hosts(G_GNUC_UNUSED void **state)
{
    g_autofree char *text = export_hosts("*", 1);
    assert_non_null(strstr(text, "'pid':5000000,'tid':0,'tmk_pid':7,'tmk_name':'',"
                                 "'args':{'name':'web (pid 7)'}"));
    assert_non_null(
        strstr(text, "{'ph':'s','name':'flow','pid':5000000,'tid':7,'cat':'flow','ts':10,'id':1,"));
    assert_non_null(
        strstr(text, "{'ph':'f','name':'flow','pid':7,'tid':7,'cat':'flow','ts':20,'id':1,"));
}

static void a_flow_from_a_host_that_is_left_out_is_left_out(G_GNUC_UNUSED void **state)
{
    g_autofree char *text = export_hosts("db", 0);
    assert_non_null(strstr(text, "'ph':'X'"));
    assert_null(strstr(text, "flow"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flow_joins_the_threads_of_two_hosts),
        cmocka_unit_test(a_flow_from_a_host_that_is_left_out_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
