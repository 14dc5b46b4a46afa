/* Limits what a query worker keeps in temporary files, which SQLite uses for large sorts, groups
 * and subqueries. A limit on each file's size would not do: one query can open hundreds.
 *
 * Threads: for a process that uses SQLite on one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before SQLite opens anything. Past the limit the process exits with TMK_WORKER_OUT_OF_DISK. */
bool tmk_worker_limit_disk(int64_t bytes);
