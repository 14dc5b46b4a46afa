/* What a query worker does: one job for each method of Query. */
#pragma once

#include "collector/worker_channel.h"
#include "query/sql/engine.h"

/* The number of the job that takes this request. */
uint16_t tmk_worker_job_for(const ProtobufCMessageDescriptor *request);

/* Sends the responses to the collector. */
bool tmk_worker_do(tmk_engine *engine, uint16_t job, GBytes *request, GError **error);
