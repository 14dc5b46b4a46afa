/* Health, reflection, and the JSON mapping that stands on it. */
#include "tests/unit/rpc/toy.h"

#include "rpc/transcode.h"
#include "rpc_test_proto.h"

#include <math.h>

static tmk_rpc_catalog *catalog;

static int fetch_catalog(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("ipc");
    catalog = tmk_rpc_catalog_fetch(t->client, NULL, NULL);
    return catalog == NULL;
}

static int free_catalog(G_GNUC_UNUSED void **state)
{
    tmk_rpc_catalog_free(catalog);
    return 0;
}

/* The tests write ' for ". */
static char *quoted(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static GBytes *from_json(const char *type, const char *text, GError **error)
{
    g_autofree char *json = quoted(text);
    return tmk_rpc_from_json(catalog, type, json, strlen(json), error);
}

static void assert_json(const char *type, GBytes *message, bool with_defaults, const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GError) error = NULL;
    assert_non_null(message);
    tmk_rpc_to_json(catalog, type, message, with_defaults, &(tmk_json_writer){.out = text}, &error);
    assert_no_error(error);
    g_autofree char *json = quoted(expected);
    assert_string_equal(text->str, json);
}

static tmk_rpc_stream *ask_health(toy *t, const char *method, const char *request)
{
    g_autoptr(GBytes) packed = from_json("grpc.health.v1.HealthCheckRequest", request, NULL);
    return tmk_rpc_stream_open_packed(t->client, tmk_rpc_catalog_find(catalog, method, NULL)->name,
                                      packed, NULL);
}

static void assert_health(tmk_rpc_stream *stream, const char *expected)
{
    g_autoptr(GBytes) response = tmk_rpc_stream_next_packed(stream, NULL);
    assert_json("grpc.health.v1.HealthCheckResponse", response, false, expected);
}

static void health_can_be_checked_and_watched(G_GNUC_UNUSED void **state)
{
    g_autoptr(toy) t = toy_start("tcp");
    g_autoptr(tmk_rpc_stream) unknown = ask_health(t, "Check", "{'service':'nope'}");
    assert_stream_fails(unknown, TMK_NOT_FOUND, "nope");
    g_autoptr(tmk_rpc_stream) watch = ask_health(t, "Watch", "{'service':'test.Toy'}");
    assert_health(watch, "{'status':'SERVING'}");
    tmk_rpc_dispatcher_set_serving(t->dispatcher, "test.Toy", true);
    tmk_rpc_dispatcher_set_serving(t->dispatcher, "test.Toy", false);
    assert_health(watch, "{'status':'NOT_SERVING'}");
    g_autoptr(tmk_rpc_stream) whole = ask_health(t, "Check", "{}");
    assert_health(whole, "{'status':'SERVING'}");
}

static void methods_are_found_by_forgiving_names(G_GNUC_UNUSED void **state)
{
    assert_int_equal(tmk_rpc_catalog_methods(catalog)->len, 9);
    const char *const names[] = {"test.Toy/Count", "/test.Toy/Count", "toy.count", " COUNT "};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const tmk_rpc_signature *method = tmk_rpc_catalog_find(catalog, names[i], NULL);
        assert_non_null(method);
        assert_string_equal(method->name, "test.Toy/Count");
        assert_true(method->streaming);
    }
    g_autoptr(GError) error = NULL;
    assert_null(tmk_rpc_catalog_find(catalog, "Describ", &error));
    assert_failure(error, TMK_NOT_FOUND, "did you mean tmk.rpc.v1.Reflection/Describe?");
}

static void a_description_covers_every_type_that_is_used(G_GNUC_UNUSED void **state)
{
    tmk_rpc_signature method = {"a.B/C", "test.Everything", "test.Everything", true};
    g_autofree char *text = tmk_rpc_catalog_describe(catalog, &method);
    assert_contains(text, "returns (stream test.Everything);");
    assert_contains(text, "  map<int64, test.Note> by_number = 21;\n");
    assert_contains(text, "  oneof choice {\n    int32 left = 23;\n    string right = 24;\n  }\n");
    assert_contains(text, "message test.Note {\n  int64 number = 1;");
    assert_contains(text, "enum test.Everything.Colour {");
}

static const char EVERYTHING[] =
    "{'aDouble':-0.0,'aFloat':0.1,'anInt32':-2147483648,'anInt64':'-9223372036854775808',"
    "'aUint32':4294967295,'aUint64':'18446744073709551615','aSint32':-2147483648,"
    "'aSint64':'9223372036854775807','aFixed32':4294967295,'aFixed64':'18446744073709551615',"
    "'aSfixed32':-1,'aSfixed64':'-2','aBool':true,'aString':'naïve','someBytes':'+/8A',"
    "'colour':'COLOUR_INFRARED','note':{},'numbers':['-1','0','300'],"
    "'notes':[{'number':'1'},{}],'byName':{'':0,'b':-5},'byNumber':{'-7':{'text':'x'}},"
    "'byFlag':{'true':'yes'},'left':0,'child':{'colour':9},"
    "'reals':['NaN','Infinity','-Infinity',1.5],'alias':'z'}";

static void json_agrees_with_protobuf_c_on_every_type(G_GNUC_UNUSED void **state)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) packed = from_json("test.Everything", EVERYTHING, &error);
    assert_no_error(error);
    assert_json("test.Everything", packed, false, EVERYTHING);

    ProtobufCBinaryData bytes = tmk_message_borrow_bytes(packed);
    Test__Everything *all =
        tmk_message_unpack(&test__everything__descriptor, bytes.data, bytes.len, &error);
    assert_no_error(error);
    assert_true(signbit(all->a_double) && all->a_float == 0.1F);
    assert_true(all->an_int32 == INT32_MIN && all->an_int64 == INT64_MIN);
    assert_true(all->a_uint32 == UINT32_MAX && all->a_uint64 == UINT64_MAX);
    assert_true(all->a_sint32 == INT32_MIN && all->a_sint64 == INT64_MAX);
    assert_true(all->a_sfixed32 == -1 && all->a_sfixed64 == -2 && (int)all->colour == -1);
    assert_memory_equal(all->some_bytes.data, "\xfb\xff", 3);
    assert_true(all->numbers[0] == -1 && all->by_number[0]->key == -7 && isnan(all->reals[0]));

    all->a_double = 2; /* protobuf-c does not pack -0. */
    g_autoptr(GBytes) repacked = tmk_message_pack(&all->base);
    g_autofree char *expected = g_strconcat("{'aDouble':2.0", strchr(EVERYTHING, ','), NULL);
    assert_json("test.Everything", repacked, false, expected);
    tmk_message_free(all);
}

static void other_spellings_give_the_canonical_form(G_GNUC_UNUSED void **state)
{
    const char *const cases[][2] = {
        {"\xef\xbb\xbf{\r\n'an_int64': 9007199254740993}\r\n", "{'anInt64':'9007199254740993'}"},
        {"{'anInt32':'1e3','aDouble':'1.5'}", "{'aDouble':1.5,'anInt32':1000}"},
        {"{'renamed':'x','note':null,'aBool':false}", "{'alias':'x'}"},
        {"{'someBytes':'-_8'}", "{'someBytes':'+/8='}"},
        {"{'colour':1,'left':null,'right':''}", "{'colour':'COLOUR_RED','right':''}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) packed = from_json("test.Everything", cases[i][0], NULL);
        assert_json("test.Everything", packed, false, cases[i][1]);
    }
    g_autoptr(GBytes) empty = g_bytes_new(NULL, 0);
    assert_json("test.Note", empty, true, "{'number':'0','text':'','padding':'','fail':false}");
}

static void later_values_on_the_wire_replace_or_merge(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) first = from_json(
        "test.Everything", "{'anInt32':1,'left':1,'note':{'number':1},'numbers':[1]}", NULL);
    g_autoptr(GBytes) second = from_json(
        "test.Everything", "{'anInt32':2,'right':'r','note':{'text':'t'},'numbers':[2]}", NULL);
    GByteArray *both = g_bytes_unref_to_array(g_bytes_ref(first));
    g_byte_array_append(both, g_bytes_get_data(second, NULL), g_bytes_get_size(second));
    g_byte_array_append(both, (const uint8_t *)"\xf8\x07\x01", 3); /* An unknown field. */
    g_autoptr(GBytes) joined = g_byte_array_free_to_bytes(both);
    assert_json("test.Everything", joined, false,
                "{'anInt32':2,'note':{'number':'1','text':'t'},'numbers':['1','2'],'right':'r'}");
}

static void bad_json_is_refused_with_its_place_and_cause(G_GNUC_UNUSED void **state)
{
    g_autoptr(GString) deep = g_string_new("{}");
    for (int i = 0; i < TMK_MESSAGE_MAX_DEPTH; i++) {
        g_string_append(g_string_prepend(deep, "{'child':"), "}");
    }
    const char *const cases[][2] = {
        {"{'notes':[{},{'nubmer':1}]}", "notes[1]: unknown field 'nubmer'; did you mean 'number'?"},
        {"{'colour':'RED'}", "did you mean 'COLOUR_RED'?"},
        {"{'anInt32':2147483648}", "from -2147483648 to 2147483647"},
        {"{'aUint64':-1}", "from 0 to"},
        {"{'aUint64':18446744073709551616}", "whole number"},
        {"{'anInt64':1.5}", "whole number"},
        {"{'anInt64':''}", "whole number"},
        {"{'aFloat':1e39}", "fits a float"},
        {"{'aDouble':'0x10'}", "fits a double"},
        {"{'aBool':1}", "true or false"},
        {"{'aString':1}", "aString: expected a string"},
        {"{'someBytes':'a b'}", "base64"},
        {"{'numbers':1}", "array"},
        {"{'numbers':[null]}", "numbers[0]"},
        {"{'byNumber':{'x':{}}}", "byNumber[x]"},
        {"{'left':1,'right':''}", "not both"},
        {"{'aBool':true,'a_bool':true}", "twice"},
        {"[]", "expected an object"},
        {deep->str, "deep"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(from_json("test.Everything", cases[i][0], &error));
        assert_failure(error, TMK_INVALID_ARGUMENT, cases[i][1]);
    }
}

static GBytes *damage(GRand *random, const void *data, size_t size)
{
    uint8_t *copy = g_memdup2(data, size);
    for (int i = g_rand_int_range(random, 1, 4); i > 0; i--) {
        copy[g_rand_int_range(random, 0, (int)size)] = (uint8_t)g_rand_int(random);
    }
    return g_bytes_new_take(copy, size);
}

static void damaged_messages_and_descriptors_give_json_or_an_error(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GBytes) whole = from_json("test.Everything", EVERYTHING, NULL);
    int written = 0;
    for (int i = 0; i < 2000; i++) {
        g_autoptr(GBytes) files =
            damage(random, rpc_test_proto_descriptors, rpc_test_proto_descriptors_size);
        g_autoptr(tmk_rpc_catalog) other =
            tmk_rpc_catalog_new(g_bytes_get_data(files, NULL), g_bytes_get_size(files), NULL);
        const tmk_rpc_catalog *types = other != NULL ? other : catalog;
        g_autoptr(GBytes) message =
            damage(random, g_bytes_get_data(whole, NULL), g_bytes_get_size(whole));
        g_autoptr(GString) text = g_string_new("");
        g_autoptr(GError) error = NULL;
        if (tmk_rpc_to_json(types, "test.Everything", message, true,
                            &(tmk_json_writer){.out = text}, &error)) {
            tmk_json_free(tmk_json_parse(text->str, -1, &error));
            assert_no_error(error);
            written++;
        } else {
            assert_int_equal(tmk_error_code(error), TMK_INVALID_ARGUMENT);
        }
    }
    assert_in_range(written, 100, 1900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(health_can_be_checked_and_watched),
        cmocka_unit_test(methods_are_found_by_forgiving_names),
        cmocka_unit_test(a_description_covers_every_type_that_is_used),
        cmocka_unit_test(json_agrees_with_protobuf_c_on_every_type),
        cmocka_unit_test(other_spellings_give_the_canonical_form),
        cmocka_unit_test(later_values_on_the_wire_replace_or_merge),
        cmocka_unit_test(bad_json_is_refused_with_its_place_and_cause),
        cmocka_unit_test(damaged_messages_and_descriptors_give_json_or_an_error),
    };
    return cmocka_run_group_tests(tests, fetch_catalog, free_catalog);
}
