#!/usr/bin/env bash
# Runs each target of tests/fuzz in turn, in one process, for its share of the time.
#   TMK_FUZZ_TARGETS   names, if not all
#   TMK_FUZZ_SECONDS   of CPU time, in all
#   TMK_FUZZ_DIR       a folder that holds `fuzz` already; otherwise it is built
# The long form keeps its corpus there, and goes on from it the next time.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ -z ${TMK_FUZZ_DIR:-} ]]; then
  cmake --preset sanitize --log-level=WARNING >/dev/null
  cmake --build --preset sanitize --target fuzz
fi
home=$(realpath "${TMK_FUZZ_DIR:-build/sanitize/tests/fuzz}")
scratch=$(mktemp -d -p /dev/shm) # Some targets write a store for each input.
trap 'rm -rf "$scratch"' EXIT
if [[ ${TMK_SOAK:-long} == short ]]; then
  seconds=${TMK_FUZZ_SECONDS:-15} corpora=$scratch/corpus
else
  seconds=${TMK_FUZZ_SECONDS:-1800} corpora=$home/corpus
fi
mkdir -p "$home/logs" "$home/faults"
export TMPDIR=$scratch G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1

pattern=${TMK_FUZZ_TARGETS:-\\w+}
if ! targets=$("$home/fuzz" | grep -E "^(${pattern// /|}) "); then
  echo "fuzz: no such target; choose from: $("$home/fuzz" | cut -d' ' -f1 | xargs)" >&2
  exit 2
fi
total_weight=$(awk '{ sum += $2 } END { print sum }' <<<"$targets")

failed=0
TIMEFORMAT='CPU %U %S'
printf '%-12s %8s %10s %7s\n' target 'CPU (s)' inputs edges
while read -r name weight; do
  corpus=$corpora/$name log=$home/logs/$name.log
  mkdir -p "$corpus"
  if [[ -f tests/e2e/seeds_$name.py ]]; then
    python3 -B "tests/e2e/seeds_$name.py" "$corpus"
  fi
  export TMK_FUZZ_CPU_MS=$((seconds * 1000 * weight / total_weight + 1))
  if { time nice "$home/fuzz" "--target=$name" "$corpus" -print_final_stats=1 "-seed=${TMK_TEST_SEED:-1}" \
    -max_len=8192 -timeout=120 -rss_limit_mb=2048 -malloc_limit_mb=512 -print_funcs=0 \
    "-artifact_prefix=$home/faults/$name-"; } &>"$log" </dev/null; then
    awk -v name="$name" '$3 == "cov:" { edges = $4 } /^stat::number_of_executed_units/ { inputs = $2 }
      $1 == "CPU" { printf "%-12s %8.1f %10d %7d\n", name, $2 + $3, inputs, edges }' "$log"
  else
    grep -av '^#[0-9]' "$log" | tail -n 100
    echo "fuzz: $name FAILED; to see it again: $home/fuzz --target=$name $home/faults/FILE"
    failed=1
  fi
done <<<"$targets"
exit "$failed"
