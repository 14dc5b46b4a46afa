/* Inside a query worker: the process in which users' SQL runs. */
#pragma once

#include <stdint.h>

/* Answers the requests on stdin until the collector hangs up, and gives the exit status. */
int tmk_worker_main(const char *store_path, int64_t memory_bytes, int64_t disk_bytes);
