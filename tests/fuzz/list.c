#include "tests/fuzz/fuzz.h"

#define TARGETS(X)                                                                                 \
    X(armnn)                                                                                       \
    X(batch)                                                                                       \
    X(chrome)                                                                                      \
    X(chunk)                                                                                       \
    X(column)                                                                                      \
    X(credentials)                                                                                 \
    X(frames)                                                                                      \
    X(host_files)                                                                                  \
    X(json)                                                                                        \
    X(messages)                                                                                    \
    X(options)                                                                                     \
    X(otlp)                                                                                        \
    X(perf_events)                                                                                 \
    X(perf_ring)                                                                                   \
    X(sockets)                                                                                     \
    X(sql)                                                                                         \
    X(store)                                                                                       \
    X(tap)                                                                                         \
    X(timeline)                                                                                    \
    X(trace_file)                                                                                  \
    X(transcode)                                                                                   \
    X(tuning)                                                                                      \
    X(values)

#define DECLARE(name) extern const fuzz_target fuzz_##name;
#define ADDRESS(name) &fuzz_##name,

TARGETS(DECLARE)
const fuzz_target *const fuzz_targets[] = {TARGETS(ADDRESS) NULL};
