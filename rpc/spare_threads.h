/* Each step of a message through nng is a task, and each task wakes another of its threads, which
 * costs more than the step. One thread alone takes the next task with no wake-up, and halves what a
 * server pays for a call. nng cannot be told to have so few, and a rush of TLS handshakes needs
 * them all. So the others are held inside callbacks of ours, and let go whenever tasks queue. */
#pragma once

/* For the rest of the process, which should have a socket open. */
void tmk_rpc_hold_spare_threads(void);
