"""The build refuses an include that goes against the layers."""

import subprocess

import pytest

from support import BUILD, ROOT


def check(tree, path, header):
    """Runs the build's check, with the build's rules, on a tree of one file."""
    (tree / path).parent.mkdir(parents=True)
    (tree / path).write_text(f'#include <glib.h>\n#include "{header}"\n')
    rules = BUILD / "generated/layers.cmake"
    script = ROOT / "cmake/CheckIncludes.cmake"
    command = ["cmake", f"-DROOT={tree}", f"-DRULES={rules}", "-P", script]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("base/x.c", "schema/frame.h"),
        ("base/x.c", "../agent/plan.h"),
        ("schema/x.h", "rpc/server.h"),
        ("rpc/x.c", "telemark/v1/batch.pb-c.h"),
        ("perf/x.c", "schema/frame.h"),
        ("sdk/x.c", "base/log.h"),
        ("agent/uplink/x.c", "storage/db.h"),
        ("agent/sources/x.c", "agent/plan.h"),
        ("storage/x.c", "rpc/server.h"),
        ("storage/x.c", "tests/unit/storage/history.h"),
        ("query/analysis/x.c", "query/sql/engine.h"),
        ("query/cli/x.c", "agent/plan.h"),
        ("collector/x.c", "agent/plan.h"),
        ("collector/http/x.c", "query/cli/output.h"),
        ("extension/x.c", "rpc/server.h"),
    ],
)
def test_an_include_against_the_layers_fails(tmp_path, path, header):
    result = check(tmp_path, path, header)
    assert result.returncode != 0
    assert f"{path} includes {header}" in result.stderr


@pytest.mark.parametrize(
    ("path", "header"),
    [("collector/x.c", "query/sql/engine.h"), ("agent/x.c", "agent/sources/source.h")],
)
def test_an_include_down_the_layers_passes(tmp_path, path, header):
    assert check(tmp_path, path, header).returncode == 0
