/* Keeps two machines that publish under one name apart. One run holds each host's name, and another
 * that lives at the same time gets a host of its own, NAME~SEAT. docs/delivery.md has the rules.
 *
 * Failures go to the connection's sticky error. Threads: the store's. */
#pragma once

#include "storage/ledger.h"
#include "storage/writer.h"

/* Whether the limit on hosts lets in another. */
bool tmk_tenancy_has_room(const tmk_store *store);

typedef enum {
    TMK_PLACED,
    TMK_PLACE_UNDECIDED, /* Whether the name's holder still runs cannot be told yet. */
    TMK_PLACE_FULL,      /* It needs a host of its own, and there is no room. */
} tmk_placement;

/* Sets the host of a batch that is about to be recorded. Otherwise it writes nothing. */
tmk_placement tmk_tenancy_place(tmk_store *store, const Telemark__V1__Origin *origin,
                                tmk_ledger_place *place);
