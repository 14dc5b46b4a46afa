/* The two places that `telemark import` sends to. Each is opened before any file is read, so that
 * a wrong one is refused at once. The `publish` functions are for a tmk_destination. */
#pragma once

#include "query/cli/target.h"
#include "query/formats/delivery.h"

/* It rides out a restart of the collector, and stops waiting after an interrupt. */
typedef struct {
    tmk_rpc_client *client;
    int64_t failing_since_ns; /* Or 0. */
} tmk_import_collector;

bool tmk_import_collector_open(tmk_import_collector *collector, tmk_target *target, GError **error);
bool tmk_import_collector_publish(const Telemark__V1__PublishRequest *request, bool hurry,
                                  Telemark__V1__Outcome *outcome, void *collector, GError **error);

typedef struct tmk_import_store tmk_import_store;

/* Creates the file if it is missing. */
tmk_import_store *tmk_import_store_open(const char *path, GError **error);
bool tmk_import_store_publish(const Telemark__V1__PublishRequest *request, bool hurry,
                              Telemark__V1__Outcome *outcome, void *store, GError **error);

/* Tidies the store, or removes it if it was created and nothing has been imported. */
void tmk_import_store_close(tmk_import_store *store, bool any_imported);
