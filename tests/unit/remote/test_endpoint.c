#include "remote/endpoint.h"
#include "tests/unit/unit.h"

static void a_header_of_the_protocol_cannot_be_replaced(void **state G_GNUC_UNUSED)
{
    assert_true(tmk_endpoint_check_headers("X-Scope-OrgID:a,X-Content-Type: b", NULL));
    g_autoptr(GError) error = NULL;
    assert_false(tmk_endpoint_check_headers("X-Scope-OrgID:a,CONTENT-Encoding:gzip", &error));
    assert_contains(error->message, "content-encoding itself");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_of_the_protocol_cannot_be_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
