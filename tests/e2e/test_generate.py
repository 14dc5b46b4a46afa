"""--generate: the man pages, config files and completion agree with --help."""

import re
import shlex
import subprocess

import pytest

from support import PATIENCE, run

PROGRAMS = ["telemark", "telemark-agent", "telemark-collector"]


def generate(name, kind):
    return run(name, "--generate", kind).stdout


def flags_in_help(name, *command):
    lines = re.findall(r"^  (-.*)", run(name, *command, "--help").stdout, re.M)
    return set(re.findall(r"(?<![^ ])--[a-z][-a-z0-9]*", " ".join(lines)))


def commands():
    listing = run("telemark", "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def call(*command, text):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_man_page_renders_and_has_every_flag(name):
    page = call("groff", "-man", "-Tascii", "-ww", "-P-cbou", text=generate(name, "man"))
    assert flags_in_help(name) <= set(re.findall(r"--[-a-z0-9]+", page))
    if name == "telemark":
        assert all(f"telemark {command} [OPTIONS]" in page for command in commands())
        assert "Make a collector's certificate" in page


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_config_file_holds_every_key_at_its_default(name, tmp_path):
    def in_effect(text):
        (tmp_path / "c").write_text(text)
        result = run(name, "--config", tmp_path / "c", "--print-config")
        assert result.stderr == ""
        return re.findall(r"^[a-z].*", result.stdout, re.M), result.stdout.count("From: default")

    template = generate(name, "config")
    assert in_effect(template) == in_effect("")
    assert in_effect(re.sub(r"(?m)^#(?=[a-z])", "", template)) == (in_effect("")[0], 0)


def in_bash(*words):
    script = f"""{generate(words[0], "bash")}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _{words[0]}; echo "${{COMPREPLY[@]}}" """
    return set(call("bash", "-u", text=script).split())


@pytest.mark.parametrize("name", PROGRAMS)
def test_bash_completes_every_flag(name):
    assert in_bash(name, "--") == flags_in_help(name)


def test_bash_completes_commands_their_flags_and_choices():
    assert in_bash("telemark", "") == set(commands())
    assert in_bash("telemark", "--store", "status", "pl") == {"plot"}
    assert in_bash("telemark", "--format", "csv", "export", "--") == flags_in_help(
        "telemark", "export"
    )
    assert in_bash("telemark", "query", "--format", "") == {"table", "csv", "json"}
    assert in_bash("telemark", "--format", "=", "j") == {"json"}
    assert in_bash("telemark", "--store", "") == set()  # Left to the shell's own paths.


# Types each line at a real zsh, presses Tab, and prints the line as it then stands.
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "cd $1; fpath=($1 \$fpath); autoload compinit; compinit -D -u; bindkey -e
show() { print -r -- \"<\"\"<\$BUFFER>\"\">\"; BUFFER= }; zle -N show; bindkey '^T' show
echo se''t"
zpty -r shell shown '*set[[:cntrl:]]*'
for line in $@[2,-1]; do
  zpty -wn shell "$line"$'\t\C-t'
  zpty -r shell shown '*<<*>>*'
  print -r -- ${${shown##*<<}%%>>*}
done
zpty -d shell
"""


def test_zsh_completes_commands_flags_choices_and_paths(tmp_path):
    for name in PROGRAMS:
        (tmp_path / f"_{name}").write_text(generate(name, "zsh"))
    (tmp_path / "fleet.db").touch()
    cases = {
        "telemark pl": "telemark plot",
        "telemark --format csv expo": "telemark --format csv export",
        "telemark export --outp": "telemark export --output=",
        "telemark query --format j": "telemark query --format json",
        "telemark import fl": "telemark import fleet.db",
        "telemark-agent --sched=st": "telemark-agent --sched=stream",
        "telemark-collector --store fl": "telemark-collector --store fleet.db",
    }
    shown = call("zsh", "-f", "-s", tmp_path, *cases, text=ZSH_DRIVER)
    assert [line.strip() for line in shown.splitlines()] == list(cases.values())
