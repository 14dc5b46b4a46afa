/* The named pipe at --tuning-path, whose lines change a daemon's options. docs/tuning.md is the
 * user's view.
 *
 * Threads: the main one, whose context reads the pipe. */
#pragma once

#include "base/controls.h"

typedef struct tmk_tuning_pipe tmk_tuning_pipe;

/* Call it once the daemon's live parts have been added. Borrows the controls. NULL if the option is
 * empty, or if the pipe cannot be had: that is logged, and is no reason to stop recording. */
tmk_tuning_pipe *tmk_tuning_pipe_open(tmk_controls *controls);

/* Removes the pipe. */
void tmk_tuning_pipe_close(tmk_tuning_pipe *pipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_tuning_pipe, tmk_tuning_pipe_close)
