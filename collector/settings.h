/* The settings of the collector's parts as its options give them, at the start and afterwards. */
#pragma once

#include "base/controls.h"
#include "collector/services.h"

tmk_queries_settings tmk_settings_of_queries(const tmk_options *options);
tmk_store_settings tmk_settings_of_store(const tmk_options *options);
tmk_trigger_settings tmk_settings_of_triggers(const tmk_options *options);

/* Hands the limits that can change to the writer and the queries. Its data is the tmk_services. */
extern const tmk_live_part tmk_settings_part;
