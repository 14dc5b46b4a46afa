"""What holds for the options of every program."""

import re

import pytest

from support import run

PROGRAMS = ["telemark", "telemark-agent", "telemark-collector"]


def settings(config):
    return dict(re.findall(r"^([a-z0-9-]+) = ?(.*)$", config, re.MULTILINE))


def all_keys():
    """Of every program and command."""
    commands = re.findall(r"^  ([a-z]+) ", run("telemark", "--help").stdout, re.MULTILINE)
    assert "query" in commands
    lines = [[name] for name in PROGRAMS] + [["telemark", command] for command in commands]
    return {key for line in lines for key in settings(run(*line, "--print-config").stdout)}


def test_no_program_calls_another_ones_variable_unused():
    # If this fails, add the new option's name to base/option_names.c.
    keys = all_keys()
    for name in PROGRAMS:
        own = settings(run(name, "--print-config").stdout)
        env = {"TELEMARK_" + key.upper().replace("-", "_"): "" for key in keys - own.keys()}
        assert run(name, "--print-config", env=env).stderr == ""


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_misspelt_variable_is_a_warning_and_a_misspelt_flag_an_error(name):
    warned = run(name, "--print-config", env={"TELEMARK_LOG_LEVL": "debug"})
    assert "did you mean TELEMARK_LOG_LEVEL?" in warned.stderr
    assert "did you mean --log-level?" in run(name, "--log-levl", "debug", status=2).stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_printed_config_can_be_saved_with_crlf_and_a_bom_and_read_back(name, tmp_path):
    printed = run(name, "--log-level", "DEBUG", "--print-config").stdout
    path = tmp_path / "saved.conf"
    path.write_text(printed, encoding="utf-8-sig", newline="\r\n")
    again = run(name, "--config", path, "--print-config")
    assert again.stderr == ""
    assert settings(again.stdout) == settings(printed)
    assert settings(again.stdout)["log-level"] == "debug"
