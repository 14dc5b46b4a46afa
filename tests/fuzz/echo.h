/* A dispatcher with a few of the collector's methods, which answer from their requests alone. Each
 * has ended its call when it returns, but for Ingest/Orders, which stays open until it is
 * cancelled.
 */
#pragma once

#include "rpc/dispatcher.h"

tmk_rpc_dispatcher *echo_dispatcher_new(void);
