"""seeds_armnn.py FOLDER: writes small Arm NN captures there, for tests/soak/fuzz.sh."""

import gzip
import sys
from pathlib import Path

from armnn import Capture, steady

other = Capture(order=">", thread_id_bytes=8)
other.directory("c", [other.counter(0, "n", cores=2, absolute=True, multiplier=0.5)])
other.sample(1, {0: 1, 1: 2})
other.network(["a", "b"], 1)
seeds = [steady(1), other.finish(), gzip.compress(Capture().finish(), mtime=0)]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
