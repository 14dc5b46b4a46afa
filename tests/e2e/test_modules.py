"""Modules: good ones are read, and bad ones are reported and cost the others nothing."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, NOBODY, ROOT, run, wait_for

QUIRKY = BUILD / "tests/workloads/quirky.so"
QUICK = ("--interval", "50ms", "--publish-interval", "100ms")
PATIENT = ("--source-timeout", "60s")
VALUES = {("level", "a"): -(2**63), ("level", "b"): 1, ("total", "a"): 1, ("real", "a"): 0.5}

REFUSED = {
    "null": ("unavailable", "gave NULL"),
    "newer": ("unavailable", "interface version 2 and this agent has 1"),
    "no_header": ("unavailable", "TMK_MODULE_HEADER"),
    "no_streams": ("unavailable", "it has 0 streams"),
    "no_read": ("unavailable", "no `read` function"),
    "bad_name": ("unavailable", "stream 2 is named 'A.b'"),
    "same_names": ("unavailable", "two streams are named 'level'"),
    "bad_kind": ("unavailable", "a kind or type that this agent lacks"),
    "fails_to_open": ("unavailable", "fails_to_open.so: no widget 7"),
    "absent": ("off", "no widget 7"),
    "odd_status": ("failing", "`open` gave status -5"),
    "fails_to_read": ("failing", "`read` gave status 3"),
    "exits": ("failing", "exited with status 3 while opening"),
    "dies": ("failing", "died of signal 9 (Killed) while reading"),
    "scribbles": ("failing", "wrote to the agent's descriptor"),
}
NONSENSE = {
    "bad_index": "has 3 streams and set a value for number 3",
    "bad_type": "wrong type for 'level'",
    "negative_total": "negative total for 'total'",
    "negative_double_total": "negative total for 'real'",
    "repeats_tile": "a second tile 'a'",
    "null_tile": "a tile without a name",
}


@pytest.fixture
def folder(fleet):
    path = fleet.folder / "modules"
    path.mkdir(0o755)
    return path


def install(folder, *names):
    for name in names:
        shutil.copyfile(QUIRKY, folder / f"{name}.so")
        (folder / f"{name}.so").chmod(0o644)


def once(folder, sources, *args, **options):
    flags = ["--once", "--format", "json", "--module-dir", folder, "--sources", sources, *PATIENT]
    return run("telemark-agent", *flags, *args, **options)


def values(result, space):
    rows = [row for row in json.loads(result.stdout) if row["name"].startswith(f"{space}.")]
    return {(row["name"].split(".")[1], row["tile"]): row["value"] for row in rows}


def doctor(fleet, folder, sources, **options):
    collector = fleet.collector()
    flags = ["--doctor", "--format", "json", "--module-dir", folder, "--sources", sources, *PATIENT]
    flags += ["--state", fleet.folder / "state", "--collector", collector.url]
    rows = json.loads(run("telemark-agent", *flags, **options).stdout)
    return {row["check"]: (row["state"], row["detail"]) for row in rows}


def assert_reported(rows, expected):
    for name, (state, cause) in expected.items():
        assert rows[name][0] == state and cause in rows[name][1], (name, rows[name])


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_example_builds_with_the_header_alone_and_reads_its_counters(fleet, folder):
    header = shutil.copy(ROOT / "agent/modules/include/telemark_module.h", fleet.folder)
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{fleet.folder}"]
    source = ROOT / "examples/files_module.c"
    command = ["cc", "-std=c99", *strict, "-shared", "-fPIC", "-o", folder / "files.so", source]
    subprocess.run(command, check=True)
    subprocess.run(["c++", *strict, "-fsyntax-only", "-x", "c++", header], check=True)
    (fleet.folder / "proc/sys/fs").mkdir(parents=True)
    (fleet.folder / "proc/sys/fs/file-nr").write_text("300\t50\t1000\n")
    result = once(folder, "files", "--root", fleet.folder)
    assert values(result, "files") == {
        ("open", ""): 250,
        ("limit", ""): 1000,
        ("fullness", ""): 0.25,
    }
    assert result.stderr == ""


def test_modules_are_read_whatever_they_print_and_however_their_structs_have_grown(folder):
    install(folder, "good", "grown", "prints", "hangs_in_close")
    result = once(folder, "good,grown,prints,hangs_in_close")
    for name in ("good", "grown", "prints", "hangs_in_close"):
        assert values(result, name) == VALUES
    assert values(once(folder, "good", "--exclude", "good=a"), "good") == {("level", "b"): 1}


def test_nonsense_is_left_out_and_named_and_the_rest_is_kept(folder):
    install(folder, *NONSENSE, "absent")
    result = once(folder, ",".join([*NONSENSE, "absent"]))
    for name, cause in NONSENSE.items():
        assert values(result, name) == VALUES
        assert re.search(f"{name} is partial: .*{cause}", result.stderr)
    assert "absent" not in result.stderr


def test_doctor_names_what_is_wrong_with_each_bad_module(fleet, folder):
    install(folder, *REFUSED, "good", "cpu", "sdk", "Two Words", "open_to_all", ".hidden")
    (folder / "open_to_all.so").chmod(0o666)
    (folder / "text.so").write_text("This is no ELF file.\n" * 10)
    (folder / "cut.so").write_bytes(QUIRKY.read_bytes()[:2000])
    (folder / "README").write_text("Not a module.")
    (folder / "dangling.so").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.so")
    shutil.copy(BUILD / "tests/workloads/nvml-new/libnvidia-ml.so.1", folder / "library.so")
    files = {
        "open_to_all": ("unavailable", "chmod go-w"),
        "text": ("unavailable", "invalid ELF header"),
        "cut": ("failing", "died of signal"),
        "dangling": ("unavailable", "No such file"),
        "pipe": ("unavailable", "not a regular file"),
        "library": ("unavailable", "does not export tmk_module_describe"),
        "module:cpu.so": ("unavailable", "rename the file"),
        "module:sdk.so": ("unavailable", "rename the file"),
        "module:Two Words.so": ("unavailable", "a-z, 0-9"),
        "good": ("ok", "4 series"),
        "cpu": ("ok", "series"),
    }
    env = {"ASAN_OPTIONS": "handle_sigbus=0:handle_segv=0"}
    rows = doctor(fleet, folder, ",".join([*REFUSED, *files]), env=env)
    assert_reported(rows, REFUSED | files)
    assert not [name for name in rows if "hidden" in name or "README" in name]


def test_a_module_that_others_could_replace_is_not_loaded(fleet, folder):
    install(folder, "good")
    for path, mode in ((folder, 0o1777), (fleet.folder, 0o777)):
        path.chmod(mode)
        assert f"{path} is writable by others" in once(folder, "good").stderr
        path.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(folder / "good.so", NOBODY - 1, 0)
        assert f"belongs to user {NOBODY - 1}" in once(folder, "good").stderr
        os.chown(folder / "good.so", 0, NOBODY - 1)
        (folder / "good.so").chmod(0o664)
        assert "good.so is writable by others" in once(folder, "good").stderr


def test_a_missing_folder_is_reported_and_off_loads_nothing(folder):
    assert "cannot list it: No such file" in once(folder / "missing", "module:*").stderr
    assert "no source is named 'nvidia'" in once("off", "nvidia", status=2).stderr


def test_module_log_level_sets_the_level_of_a_modules_lines_and_it_gets_no_token(folder):
    install(folder, "good")
    assert once(folder, "good").stderr == ""
    said = once(folder, "good", "--module-log-level", "info", env={"TELEMARK_TOKEN": "x"}).stderr
    assert re.search(r"module good: pid \d+, token unset", said) and "\x1b" not in said
    assert "module good: loading" in said


def test_modules_that_hang_or_die_are_restarted_and_leave_no_process(fleet, collector, folder):
    hanging = ["hangs_in_constructor", "hangs_in_open", "hangs_in_read"]
    install(folder, *hanging, "dies_later", "good", "newer", "unwanted")
    sources = ",".join([*hanging, "dies_later", "good", "newer"])
    flags = ["--module-dir", folder, "--sources", sources, "--module-log-level", "info"]
    agent = fleet.agent(collector, "a", *flags, *QUICK, "--source-timeout", "100ms")
    for name in hanging:
        agent.wait_for_log(f"source {name} is stuck")
        agent.wait_for_log(f"(?s)(module {name}: loading.*){{2}}")
    collector.wait_for_rows("SELECT 1 FROM samples WHERE name = 'good.total' AND value > 10")
    collector.wait_for_rows(
        "SELECT 1 FROM samples WHERE name = 'dies_later.total' AND value = 1 LIMIT 1 OFFSET 1"
    )
    collector.wait_for_rows("SELECT 1 FROM gaps WHERE source = 'dies_later'")
    collector.wait_for_rows(
        "SELECT 1 FROM sources WHERE source = 'newer' AND reason LIKE '%version 2%'"
    )
    assert collector.query(
        "SELECT unit, kind, description FROM streams WHERE name = 'good.level'"
    ) == [{"unit": "bytes", "kind": "gauge", "description": "A level"}]
    agent.kill()
    assert "module unwanted" not in agent.log()
    pids = re.findall(r"in process (\d+)", agent.log())
    wait_for(lambda: all(map(has_ended, pids)), "the modules' processes to end")
