"""Measures Telemark against its targets, and fails if one is missed. docs/performance.md has the
method."""

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import part_agent
import part_big_host
import part_capture
import part_cgroups
import part_chrome
import part_forward
import part_growth
import part_hold
import part_ingest
import part_rollups
import part_sched
import part_sdk
import part_spans
import part_store
import part_views
import part_why
from harness import Bench, BenchError

# A part is a module with a one-line docstring and `measure(bench)`.
PARTS = {
    "agent": part_agent,
    "big-host": part_big_host,
    "sdk": part_sdk,
    "ingest": part_ingest,
    "hold": part_hold,
    "store": part_store,
    "spans": part_spans,
    "chrome": part_chrome,
    "growth": part_growth,
    "forward": part_forward,
    "rollups": part_rollups,
    "sched": part_sched,
    "capture": part_capture,
    "cgroups": part_cgroups,
    "why": part_why,
    "views": part_views,
}
BUILD = Path(__file__).resolve().parents[2] / "build"


def parse_arguments() -> tuple[list[str], bool]:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="parts:\n"
        + "\n".join(f"  {name:<10}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="what to run; by default, all")
    parser.add_argument("--quick", action="store_true", help="shorter runs, for tuning")
    arguments = parser.parse_args()
    names = arguments.parts or list(PARTS)
    for name in names:
        if name not in PARTS:
            parser.error(f"unknown part '{name}'; choose from: {', '.join(PARTS)}")
    return names, arguments.quick


def run_part(name: str, quick: bool) -> bool:
    print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
    # Not in /tmp, which may be memory: commits must reach a disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        bench = Bench(BUILD, Path(folder), quick)
        try:
            PARTS[name].measure(bench)
        except BenchError as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            return False
        return bench.missed == 0


def main() -> int:
    names, quick = parse_arguments()
    cores = len(os.sched_getaffinity(0))
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    model = models[0] if models else platform.machine()
    print(f"{cores} cores of {model}, load average {os.getloadavg()[0]:.1f} before")
    failed = [name for name in names if not run_part(name, quick)]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nEvery target is met.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
