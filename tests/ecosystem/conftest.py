import tempfile
from pathlib import Path

import pytest

from support import Fleet


@pytest.fixture
def fleet():
    with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
        started = Fleet(Path(folder))
        yield started
        print(started.logs())
        started.close()
