#!/usr/bin/env bash
# Tokens come and go while hosts publish over TLS: see access/test_churn.py.
set -euo pipefail

PYTHONPATH=tests/e2e /usr/bin/python3 -B -m pytest -q -s -p no:cacheprovider tests/soak/access/test_churn.py
