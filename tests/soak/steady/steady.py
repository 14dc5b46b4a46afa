"""Puts the same round of work on one fleet again and again, and watches what that holds.

Each round does every chore of chores.py, checks that the store has all that was sent, and then
takes the measures of measures.py. growth.py judges them at the end, and steady.csv in the build
folder has them all. The short form is one round, which shows only that load and measuring work.
"""

import os
import resource
import sys
import textwrap
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from audit import audit, audit_retention
from chores import CHORES, Round
from growth import Series, check_criterion, report, write_csv
from measures import cpu_seconds, measure
from rig import Rig, open_rig

ROUND_SECONDS = 10
LEAST_SECONDS = 1200  # Agents keep threads' names for 11 minutes, and must be level by mid-run.


def run_rounds(rig: Rig, seconds: int) -> Series:
    series: Series = {}
    totals: Counter[str] = Counter()
    began = time.monotonic()
    for number in range(seconds // ROUND_SECONDS):
        if time.monotonic() > began + seconds:
            break
        time.sleep(max(0, began + number * ROUND_SECONDS - time.monotonic()))
        this = Round(number, time.time_ns())
        for chore in CHORES:
            chore(rig, this)
        with closing(rig.link):
            audit(rig, this)
            for quantity, value in measure(rig).items():
                series.setdefault(quantity, []).append(value)
        write_csv(series, Path(os.environ["TMK_BUILD_DIR"], "steady.csv"))
        totals.update(this.done, rounds=1)
    summarize(rig, totals, time.monotonic() - began)
    return series


def summarize(rig: Rig, totals: Counter[str], seconds: float) -> None:
    done = ", ".join(f"{what} {count:,}" for what, count in totals.items())
    print(textwrap.fill(f"In {seconds:.0f} s: {done}.", 100))
    driver = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    daemons = sum(cpu_seconds(daemon.pid) for daemon in rig.daemons().values())
    load = sum(usage.ru_utime + usage.ru_stime for usage in driver)
    print(f"Of a core, the daemons took {daemons / seconds:.1%} and the load {load / seconds:.1%}.")


def main() -> int:
    check_criterion()
    if os.environ.get("TMK_SOAK") == "short":
        with open_rig() as rig:
            report(run_rounds(rig, ROUND_SECONDS))
        return 0
    seconds = int(os.environ.get("TMK_STEADY_SECONDS", 1800))
    if seconds < LEAST_SECONDS:
        print(f"steady: set TMK_STEADY_SECONDS to {LEAST_SECONDS} or more", file=sys.stderr)
        return 2
    with open_rig() as rig:
        growing = report(run_rounds(rig, seconds))
        audit_retention(rig)
    if growing:
        print("steady: these kept growing:", ", ".join(growing), file=sys.stderr)
    return 1 if growing else 0


if __name__ == "__main__":
    sys.exit(main())
