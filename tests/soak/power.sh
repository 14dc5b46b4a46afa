#!/usr/bin/env bash
# Power loss and I/O errors under the store and the spool: see crash/disk.h.
set -euo pipefail

"$TMK_BUILD_DIR/tests/soak/crash/soak-power-store"
"$TMK_BUILD_DIR/tests/soak/crash/soak-power-spool"
