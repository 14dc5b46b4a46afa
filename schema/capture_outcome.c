#include "schema/capture_outcome.h"

const char *tmk_capture_outcome_of(const Telemark__V1__HostAnswer *answer, int64_t window_ns,
                                   const char **reason)
{
    const Telemark__V1__CaptureResult *result = answer->capture;
    if (answer->code != 0 || result == NULL) {
        *reason = answer->message;
        return "failed";
    }
    if (result->sched_held_ns >= window_ns) {
        *reason = "";
        return "saved";
    }
    *reason = *result->sched_problem != '\0'
                  ? result->sched_problem
                  : "the rest had been overwritten (raise --sched-ring-size) or lost, as `gaps` "
                    "tells, or came before the recording began";
    return "partial";
}
