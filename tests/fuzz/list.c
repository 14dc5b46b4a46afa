#include "tests/fuzz/fuzz.h"

#define TARGETS(X)                                                                                 \
    X(armnn)                                                                                       \
    X(batch)                                                                                       \
    X(calls)                                                                                       \
    X(chrome)                                                                                      \
    X(chunk)                                                                                       \
    X(clickhouse)                                                                                  \
    X(column)                                                                                      \
    X(crashes)                                                                                     \
    X(frames)                                                                                      \
    X(host_files)                                                                                  \
    X(host_trees)                                                                                  \
    X(http)                                                                                        \
    X(json)                                                                                        \
    X(messages)                                                                                    \
    X(module)                                                                                      \
    X(options)                                                                                     \
    X(otlp)                                                                                        \
    X(pem)                                                                                         \
    X(perf_events)                                                                                 \
    X(perf_ring)                                                                                   \
    X(sockets)                                                                                     \
    X(spool)                                                                                       \
    X(sql)                                                                                         \
    X(store)                                                                                       \
    X(tap)                                                                                         \
    X(timeline)                                                                                    \
    X(tokens)                                                                                      \
    X(trace_file)                                                                                  \
    X(transcode)                                                                                   \
    X(triggers)                                                                                    \
    X(tuning)                                                                                      \
    X(values)

#define DECLARE(name) extern const fuzz_target fuzz_##name;
#define ADDRESS(name) &fuzz_##name,

TARGETS(DECLARE)
const fuzz_target *const fuzz_targets[] = {TARGETS(ADDRESS) NULL};
