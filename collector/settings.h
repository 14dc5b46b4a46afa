/* The collector's options, and the settings that they give its parts, at the start and later. */
#pragma once

#include "base/controls.h"
#include "collector/services.h"

extern const tmk_option tmk_collector_options[];

tmk_queries_settings tmk_settings_of_queries(const tmk_options *options);
tmk_store_settings tmk_settings_of_store(const tmk_options *options);
tmk_trigger_settings tmk_settings_of_triggers(const tmk_options *options);

/* Hands the limits that can change to the writer and the queries. Its data is the tmk_services. */
extern const tmk_live_part tmk_settings_part;
