/* What a query worker can be asked to do. */
#pragma once

#include "collector/worker_channel.h"
#include "query/sql/engine.h"

/* Sends the responses to the collector, on stdin. */
bool tmk_worker_do(tmk_engine *engine, tmk_worker_kind kind, GBytes *request, GError **error);
