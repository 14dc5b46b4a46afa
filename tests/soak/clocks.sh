#!/usr/bin/env bash
# Agents and collectors whose clocks are wrong, step and sleep: see tests/e2e/test_clocks.py.
set -euo pipefail

/usr/bin/python3 -B -m pytest -q -s -p no:cacheprovider tests/e2e/test_clocks.py
