#!/usr/bin/env bash
# The kernel kills a process for memory, in a small cgroup: see oom/test_oom.py.
set -euo pipefail

PYTHONPATH=tests/e2e /usr/bin/python3 -B -m pytest -q -rs -p no:cacheprovider tests/soak/oom/test_oom.py
