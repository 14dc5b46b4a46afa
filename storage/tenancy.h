/* Keeps two machines that publish under one name apart. One run holds each host's name, and another
 * that lives at the same time gets a host of its own, NAME~SEAT. docs/delivery.md has the rules.
 *
 * Failures go to the connection's sticky error. Threads: the store's. */
#pragma once

#include "storage/ledger.h"
#include "storage/writer.h"

/* Sets the host of a batch that is about to be recorded. Gives false, and writes nothing, if that
 * cannot be told yet. */
bool tmk_tenancy_place(tmk_store *store, const Telemark__V1__Origin *origin,
                       tmk_ledger_place *place);
