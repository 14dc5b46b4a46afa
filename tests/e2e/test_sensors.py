"""The hardware sources in a running agent, on a made-up host."""

import json

from support import run

ZONE = "sys/class/powercap/intel-rapl:0"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.write_text(f"{text}\n")
    draft.rename(path)


def test_absent_hardware_is_passed_over_in_silence(tmp_path):
    flags = ["--root", tmp_path, "--sources", "hwmon,rapl,edac,infiniband*"]
    done = run("telemark-agent", *flags, "--once", "--format", "json")
    assert (json.loads(done.stdout), done.stderr) == ([], "")


def test_a_meter_that_appears_wraps_resets_and_goes_adds_up(fleet, collector):
    root, staged = fleet.folder / "root", fleet.folder / "zone"
    (root / ZONE).parent.mkdir(parents=True)
    flags = ["--sources", "rapl", "--interval", "20ms", "--publish-interval", "100ms"]
    fleet.agent(collector, "web-1", "--root", root, *flags)
    absent = "SELECT 1 FROM sources WHERE source = 'rapl' AND reason LIKE 'this host has no %'"
    collector.wait_for_rows(absent)

    write(staged / "name", "package-0")
    write(staged / "max_energy_range_uj", 262_000_000_000)
    write(staged / "energy_uj", 261_990_000_000)
    staged.rename(root / ZONE)
    steps = [(261_990, 261_990), (5, 262_005), (2, 2), (3, 3)]
    for meter_joules, stored_joules in steps:
        write(root / ZONE / "energy_uj", meter_joules * 10**6)
        collector.wait_for_rows(
            f"SELECT 1 FROM samples WHERE name = 'rapl.energy' AND value = {stored_joules}"
        )
    assert collector.value("SELECT sum(delta) FROM series('rapl.energy', '1m')") == 15 + 1

    (root / ZONE).rename(staged)
    collector.wait_for_rows(absent)
    assert collector.query("SELECT * FROM gaps WHERE reason LIKE '%could not be read%'") == []
