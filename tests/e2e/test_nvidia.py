"""The module nvidia, where the agent finds it by default, on tests/workloads/mock_nvml.c."""

import ctypes.util
import json

import pytest

from support import BUILD, run

FIRST = {
    "lost": 0,
    "utilization": 0.97,
    "memory_utilization": 0.4,
    "memory_total": 80 << 30,
    "memory_used": 30 << 30,
    "sm_clock": 1_980_000_000,
    "memory_clock": 2_619_000_000,
    "power": 654.321,
    "power_limit": 700,
    "energy": 5_000_000,
    "temperature": 71,
    "throttle_reasons": 4,
    "throttled_power": 1,
    "throttled_thermal": 0,
    "throttled_hardware": 0,
    "ecc_corrected": 17,
    "ecc_uncorrected": 2,
    "pcie_generation": 5,
    "pcie_width": 8,
    "pcie_max_width": 16,
    "pcie_replays": 6,
    "pcie_tx": 1000 * 1024,
    "pcie_rx": 20_000_000 * 1024,
}
HOT = {
    "throttle_reasons": 0x48,
    "throttled_power": 0,
    "throttled_thermal": 1,
    "throttled_hardware": 1,
}
ONCE = ("--once", "--format", "json", "--sources", "nvidia", "--source-timeout", "60s")


def plug(fleet, gpus, driver="new"):
    """Gives the agent's environment."""
    (fleet.folder / "next").write_text(gpus)
    path = (fleet.folder / "next").replace(fleet.folder / "gpus")
    return {"MOCK_NVML": path, "LD_LIBRARY_PATH": BUILD / f"tests/workloads/nvml-{driver}"}


def read(fleet, gpus, driver="new"):
    result = run("telemark-agent", *ONCE, env=plug(fleet, gpus, driver))
    tiles = {}
    for row in json.loads(result.stdout):
        tiles.setdefault(row["tile"], {})[row["name"].removeprefix("nvidia.")] = row["value"]
    return tiles, result.stderr


def without(values, *names):
    return {name: value for name, value in values.items() if name not in names}


def test_each_gpu_gives_what_it_supports_in_our_units(fleet):
    second = without(FIRST, "energy", "ecc_corrected", "ecc_uncorrected") | HOT
    assert read(fleet, "dc") == ({"0": FIRST, "1": second | {"utilization": 0.96}}, "")


def test_an_old_driver_gives_what_it_has(fleet):
    assert read(fleet, "d", "old") == ({"0": without(FIRST, "energy")}, "")


def test_mig_a_lost_gpu_and_a_forbidden_one_are_named_and_the_rest_is_read(fleet):
    tiles, said = read(fleet, "dmlp")
    mig = without(FIRST, "utilization", "memory_utilization", "memory_total", "memory_used") | HOT
    assert tiles == {"0": FIRST, "1": mig, "2": {"lost": 1}}
    assert "nvidia is partial: GPU 1: cannot read memory_used: error 4" in said
    assert "GPU 2: cannot read it: error 15; look for Xid" in said
    assert "GPU 3: cannot read it: error 4; let the agent open" in said


@pytest.mark.parametrize("gpus", ["", "9", "28"])
def test_a_library_without_a_gpu_or_its_driver_is_silent(fleet, gpus):
    assert read(fleet, gpus) == ({}, "")


def test_a_host_without_the_library_is_silent():
    result = run("telemark-agent", *ONCE)
    if ctypes.util.find_library("nvidia-ml") is None:
        assert (json.loads(result.stdout), result.stderr) == ([], "")
    else:
        assert "no NVIDIA driver" not in result.stderr


def test_a_half_upgraded_driver_is_named(fleet):
    assert "cannot start NVML: error 18; reload the kernel module" in read(fleet, "18")[1]


def test_a_gpu_that_is_lost_and_one_that_is_slow_show_and_recover(fleet, collector):
    flags = ["--sources", "nvidia", "--interval", "50ms", "--publish-interval", "100ms"]
    agent = fleet.agent(collector, "a", *flags, "--source-timeout", "500ms", env=plug(fleet, "dd"))
    state = "SELECT 1 FROM sources WHERE source = 'nvidia' AND state = '{}'"
    collector.wait_for_rows(state.format("ok"))
    plug(fleet, "dl")
    collector.wait_for_rows(state.format("partial"))
    lost = collector.wait_for_rows(
        "SELECT tile FROM samples WHERE name = 'nvidia.lost' AND value = 1"
    )
    assert {row["tile"] for row in lost} == {"1"}
    plug(fleet, "ds")
    agent.wait_for_log("(?s)nvidia is partial.*nvidia is stuck")
    plug(fleet, "dd")
    agent.wait_for_log("(?s)nvidia is partial.*nvidia is stuck.*nvidia is ok")
