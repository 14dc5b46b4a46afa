"""What docs/compatibility.md promises is still there, and what is new has been pinned."""

import pytest

from surface import PARTS, pinned


@pytest.mark.parametrize("name", PARTS)
def test_the_surface_is_as_pinned(fleet, name):
    now = set(PARTS[name](fleet))
    broken = "\n".join(sorted(pinned(name) - now))
    assert not broken, f"these were released, and must stay as they were:\n{broken}"
    new = "\n".join(sorted(now - pinned(name)))
    assert not new, f"these are new; if they are to be kept for good, run scripts/pin:\n{new}"
