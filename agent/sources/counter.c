#include "agent/sources/counter.h"

#include "base/clock.h"

#include <math.h>

/* The kernel accounts time in arrears, and a file is not read at the very instant of its round. */
#define RATE_MARGIN 2
#define RATE_SLACK_NS (10 * TMK_SECOND)

/* A fall is a dip if it is within this much growth or, with no known rate, this part of the value.
 */
#define DIP_NS (3 * TMK_SECOND)
#define DIP_DIVISOR 1024

static bool can_grow_by(const tmk_field *field, uint64_t raw_change, int64_t duration_ns)
{
    int64_t change;
    return tmk_field_scale(field, raw_change, &change) &&
           (double)change * TMK_SECOND <= (double)field->max_rate * (double)duration_ns;
}

static bool is_possible(const tmk_field *field, uint64_t increase, int64_t elapsed_ns)
{
    return field->max_rate == 0 ||
           can_grow_by(field, increase, RATE_MARGIN * elapsed_ns + RATE_SLACK_NS);
}

/* This also holds for a sum of 32-bit counters, which falls by 2^32 when one of them wraps. */
static bool is_wrap(const tmk_field *field, uint64_t fall, int64_t elapsed_ns)
{
    return field->wraps_32 && fall > INT32_MAX && fall <= UINT32_MAX &&
           is_possible(field, (uint32_t)-fall, elapsed_ns);
}

static bool is_dip(const tmk_field *field, uint64_t fall, uint64_t from)
{
    return field->max_rate != 0 ? can_grow_by(field, fall, DIP_NS) : fall <= from / DIP_DIVISOR;
}

static tmk_counter_verdict add(tmk_counter *counter, const tmk_field *field, uint64_t increase)
{
    int64_t scaled;
    bool fits = tmk_field_scale(field, increase, &scaled) &&
                !__builtin_add_overflow(counter->total, scaled, &counter->total);
    return fits ? TMK_COUNTER_GOOD : TMK_COUNTER_RESET;
}

tmk_counter_verdict tmk_counter_advance(tmk_counter *counter, const tmk_field *field, uint64_t raw,
                                        int64_t now_ns)
{
    uint64_t previous = counter->raw;
    int64_t elapsed_ns = now_ns - counter->time_ns;
    counter->raw = raw;
    counter->time_ns = now_ns;
    if (!counter->started) {
        counter->started = tmk_field_scale(field, raw, &counter->total);
        return counter->started ? TMK_COUNTER_GOOD : TMK_COUNTER_IMPOSSIBLE;
    }
    if (raw == previous) {
        return TMK_COUNTER_GOOD;
    }
    if (raw > previous) {
        return is_possible(field, raw - previous, elapsed_ns) ? add(counter, field, raw - previous)
                                                              : TMK_COUNTER_IMPOSSIBLE;
    }
    uint64_t fall = previous - raw;
    if (is_wrap(field, fall, elapsed_ns)) {
        return add(counter, field, (uint32_t)-fall);
    }
    if (is_dip(field, fall, previous)) {
        counter->raw = previous; /* So that climbing back is not counted twice. */
        return TMK_COUNTER_GOOD;
    }
    return field->erratic ? TMK_COUNTER_IMPOSSIBLE : TMK_COUNTER_RESET;
}

tmk_counter_verdict tmk_counter_advance_real(tmk_counter *counter, double raw)
{
    if (!isfinite(raw) || raw < 0) {
        return TMK_COUNTER_IMPOSSIBLE;
    }
    if (counter->real_total - raw > counter->real_total / DIP_DIVISOR) {
        return TMK_COUNTER_RESET;
    }
    counter->real_total = MAX(counter->real_total, raw);
    return TMK_COUNTER_GOOD;
}
