/* A reboot as an event. The state folder remembers the boot in which an agent last started. */
#pragma once

#include "agent/identity.h"
#include "agent/uplink/batcher.h"

/* If this boot is another, gives the batcher an event at its start. Waits for the disk. */
void tmk_reboot_report(const char *state_path, const tmk_identity *identity, tmk_batcher *batcher);
