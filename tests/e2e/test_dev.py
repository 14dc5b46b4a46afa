"""./dev, and the programs that its benchmark is made of."""

import json
import re
import shutil
from urllib.request import urlopen

import pytest

from support import BUILD, ROOT, program, run

CORPUS = """\
ts_ms,node_load1,"node_cpu_seconds_total{cpu=""0"",mode=""idle""}"
1000300,0.25,10.01
1001305,1e+09,10.52
1002300,-3,11.01
"""


def test_dev_explains_itself_from_any_folder(tmp_path):
    dev = tmp_path / "a checkout" / "dev"
    dev.parent.mkdir()
    shutil.copy(ROOT / "dev", dev)
    assert "bench" in run(dev, "help", cwd="/").stdout
    assert "biuld" in run(dev, "biuld", cwd="/", status=2).stderr


@pytest.mark.parametrize("pace", ["--real-time", "--no-real-time"])
def test_the_load_generator_replays_a_different_copy_on_each_host(fleet, tmp_path, pace):
    collector = fleet.collector("--stats-interval", "20ms")  # The digest must leave its own out.
    collector.wait_for_rows("SELECT ts FROM samples WHERE host = '(collector)'")
    corpus = tmp_path / "corpus.csv"
    corpus.write_text(CORPUS)
    flags = [f"--collector={collector.url}", f"--corpus={corpus}", "--hosts=3", "--seconds=3", pace]
    sent = json.loads(run(BUILD / "tests/bench/bench-load", *flags).stdout)
    read = json.loads(run(BUILD / "tests/bench/bench-digest", collector.store).stdout)
    assert read == {"samples": 18, "checksum": sent["checksum"]}

    def values(host, name, tile):
        where = f"host = '{host}' AND name = '{name}' AND tile = '{tile}'"
        rows = collector.query(f"SELECT value FROM samples WHERE {where} ORDER BY ts")
        return [row["value"] for row in rows]

    assert values("host-0000", "cpu.seconds_total", "0,idle") == [10.01, 10.52, 11.01]
    assert values("host-0001", "load.1", "") == [1e9, -3, 0.25]
    wrapped = values("host-0001", "cpu.seconds_total", "0,idle")
    assert 11.01 < wrapped[0] < wrapped[1] <= wrapped[2]


def test_the_demo_finds_its_planted_fault_without_privilege_and_stays(fleet):
    """tests/packages runs it as root, and without --stay."""
    home, as_user = fleet.ordinary_user()
    (home / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/demo", home / "scripts")
    for name in ("", "-agent", "-collector", "-example-pipeline", "-example-allocator"):
        shutil.copy(program(f"telemark{name}"), home)  # The build may be private.
    demo = fleet.start(script, "--stay", env={"TMK_BIN": home}, cwd=home, **as_user)
    page = demo.wait_for_log(r"The page is at (\S+)\n")[1]
    assert re.search(r"why sort\n'sort' is slow .* preempted", demo.log()), demo.log()
    with urlopen(
        f"{page}/query", b"SELECT count(*) AS n FROM spans WHERE name = 'sort' AND kind = 'sync'"
    ) as answer:
        assert json.load(answer) == [{"n": 700}]
    demo.wait_for_log("Ctrl-C stops")
    demo.stop()
    assert (home / "build/demo.db").exists()
