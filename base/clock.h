/* The two clocks that Telemark reads, in nanoseconds. Any thread may call. */
#pragma once

#include <stdint.h>

#define TMK_US INT64_C(1000)
#define TMK_MS INT64_C(1000000)
#define TMK_SECOND INT64_C(1000000000)
#define TMK_MINUTE (60 * TMK_SECOND)
#define TMK_HOUR (60 * TMK_MINUTE)

/* CLOCK_BOOTTIME: never steps, and counts through a suspend. Sources stamp with it. */
int64_t tmk_clock_boot_ns(void);

/* CLOCK_REALTIME: since 1970. */
int64_t tmk_clock_wall_ns(void);

/* The wall clock minus the boot clock. It changes only when the wall clock is stepped, but two
 * readings differ by some tens of nanoseconds. */
int64_t tmk_clock_wall_offset_ns(void);
