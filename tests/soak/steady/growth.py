"""Whether a quantity keeps growing.

The first third of the run is warm-up. The rest is cut into three equal windows, and a window's
level is its lower quartile, which bursts do not move. A quantity keeps growing if its level rises
by more than its allowance from the first window to the second, and again to the third. So a steady
leak of more than the allowance in a window fails, and a cache that takes one late step does not.
"""

import csv
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

KIB = 1024


class Allowance(NamedTuple):
    """The greater of an amount, and a share of the earlier level."""

    amount: int
    share: float = 0
    is_bytes: bool = True


COUNT = Allowance(2, is_bytes=False)
MAPPINGS = Allowance(4, is_bytes=False)
HEAP = Allowance(32 * KIB)
MEMORY = Allowance(256 * KIB)
SIZE = Allowance(128 * KIB, 0.1)


class Quantity(NamedTuple):
    owner: str
    name: str
    allowance: Allowance | None  # None: a size that is only shown.


Series = dict[Quantity, list[int]]


def levels(values: list[int]) -> list[int]:
    """Of the three windows, or the last value alone if there are too few."""
    width = len(values) * 2 // 9
    if width == 0:
        return [values[-1]]
    windows = [values[len(values) - back * width :][:width] for back in (3, 2, 1)]
    return [sorted(window)[width // 4] for window in windows]


def keeps_growing(values: list[int], allowance: Allowance | None) -> bool:
    steps = list(pairwise(levels(values)))
    if allowance is None or not steps:
        return False
    return all(b - a > max(allowance.amount, allowance.share * a) for a, b in steps)


def check_criterion() -> None:
    rounds = range(180)
    assert keeps_growing([10 + n // 10 for n in rounds], COUNT)
    assert keeps_growing([n * KIB + n % 7 * 100 * KIB // 7 for n in rounds], HEAP)
    assert not keeps_growing([min(n, 60) for n in rounds], COUNT), "a warm-up"
    assert not keeps_growing([10 + 9 * (n > 120) for n in rounds], COUNT), "one step"
    assert not keeps_growing([10 + n * (n % 5 == 0) for n in rounds], COUNT), "spikes"


def write_csv(series: Series, path: Path) -> None:
    """A row for each round, to see how something grew."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(f"{owner}: {name}" for owner, name, _ in series)
        writer.writerows(zip(*series.values(), strict=True))


def report(series: Series) -> list[str]:
    """Prints a line for each owner, and gives the names of what keeps growing."""
    lines: dict[str, list[str]] = {}
    growing = []
    for (owner, name, allowance), values in series.items():
        assert min(values) > 0, f"{owner}: {name} was not measured"
        unit = KIB if allowance is None or allowance.is_bytes else 1
        text = "/".join(f"{level / unit:.0f}" for level in levels(values))
        if keeps_growing(values, allowance):
            growing.append(f"{owner}: {name}")
            text += " GROWS"
        lines.setdefault(owner, []).append(f"{name} {text}")
    print("Each window's level; sizes in KiB:")
    for owner, cells in lines.items():
        print(f"  {owner:<16}", "  ".join(cells))
    return growing
