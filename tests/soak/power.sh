#!/usr/bin/env bash
# Power loss and I/O errors under the store and the spool: see crash/disk.h.
set -euo pipefail

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT
programs=$TMK_BUILD_DIR/tests/soak/crash

if [[ $TMK_SOAK == long ]]; then
  # Side by side. Each one's output is held back until it ends.
  printf '%s\0' "power loss" "torn writes" EIO ENOSPC |
    xargs -0 -n 1 -P 4 bash -o pipefail -c '"$@" 2>&1 | tac | tac' - "$programs/soak-power-store"
else
  "$programs/soak-power-store"
fi
"$programs/soak-power-spool"
