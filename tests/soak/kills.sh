#!/usr/bin/env bash
# kill -9 on the collector: see crash/kills.c.
set -euo pipefail

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT
"$TMK_BUILD_DIR/tests/soak/crash/soak-kills"
