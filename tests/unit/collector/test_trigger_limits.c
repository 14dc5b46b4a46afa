/* Hosts share the captures that triggers may start in a minute. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "collector/trigger_limits.h"

/* How many captures a host gets if it fires without end. */
static int take_all(tmk_trigger_limits *limits, unsigned per_minute, const char *host,
                    int64_t now_ns)
{
    tmk_trigger_settings settings = {.per_minute = per_minute};
    Telemark__V1__Firing firing = TELEMARK__V1__FIRING__INIT;
    tmk_capture capture = {.rule = "call", .fired_by = (char *)host, .scope = (char *)host};
    int count = 0;
    for (; count < 100 &&
           tmk_trigger_limits_check(limits, settings, &capture, &firing, now_ns) == NULL;
         count++) {
        tmk_trigger_limits_charge(limits, &capture, &firing, now_ns);
    }
    return count;
}

static void no_host_takes_more_than_half_of_what_is_left(G_GNUC_UNUSED void **state)
{
    tmk_trigger_limits *limits = tmk_trigger_limits_new();
    assert_int_equal(take_all(limits, 10, "a", 0), 5);
    assert_int_equal(take_all(limits, 10, "b", 0), 3);
    assert_int_equal(take_all(limits, 10, "c", 0), 1);
    assert_int_equal(take_all(limits, 10, "d", 0), 1);
    assert_int_equal(take_all(limits, 10, "e", TMK_MINUTE - 1), 0);
    assert_int_equal(take_all(limits, 10, "a", TMK_MINUTE), 5);
    assert_int_equal(take_all(limits, 1, "a", TMK_HOUR), 1);
    assert_int_equal(take_all(limits, 0, "a", 2 * TMK_HOUR), 0);
    tmk_trigger_limits_free(limits);
}

static void a_shortened_pause_holds_at_once(G_GNUC_UNUSED void **state)
{
    tmk_trigger_limits *limits = tmk_trigger_limits_new();
    tmk_trigger_settings settings = {.per_minute = 10};
    Telemark__V1__Firing firing = TELEMARK__V1__FIRING__INIT;
    firing.pause_ns = TMK_HOUR;
    tmk_capture capture = {.rule = "call", .fired_by = "a", .scope = "a"};
    tmk_trigger_limits_charge(limits, &capture, &firing, 0);
    capture.fired_ts = TMK_MINUTE;
    assert_non_null(tmk_trigger_limits_check(limits, settings, &capture, &firing, TMK_MINUTE));
    firing.pause_ns = TMK_MINUTE + 1;
    assert_non_null(tmk_trigger_limits_check(limits, settings, &capture, &firing, TMK_MINUTE));
    firing.pause_ns = TMK_MINUTE;
    assert_null(tmk_trigger_limits_check(limits, settings, &capture, &firing, TMK_MINUTE));
    tmk_trigger_limits_free(limits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_host_takes_more_than_half_of_what_is_left),
        cmocka_unit_test(a_shortened_pause_holds_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
