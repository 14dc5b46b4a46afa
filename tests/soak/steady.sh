#!/usr/bin/env bash
# A steady load with everything on, under which nothing may keep growing: see steady/steady.py.
#   TMK_STEADY_SECONDS   how long the long form lasts: 1800 unless given, and at least 1200
set -euo pipefail

PYTHONPATH=tests/e2e /usr/bin/python3 -B tests/soak/steady/steady.py
