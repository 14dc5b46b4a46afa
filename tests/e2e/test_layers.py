"""Each folder includes only what the architecture lets it use."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

BELOW_QUERY = {"base", "schema", "rpc", "access", "remote", "perf", "sdk", "recording", "storage"}
MAY_USE = {
    "base": set(),
    "schema": {"base"},
    "rpc": {"base"},
    "access": {"base", "rpc"},
    "remote": {"base"},
    "perf": {"base"},
    "sdk": set(),
    "recording": {"base", "schema", "sdk"},
    "stats": {"base", "schema", "rpc", "sdk"},
    "agent": {"base", "schema", "rpc", "access", "perf", "sdk", "recording", "stats"},
    "storage": {"base", "schema"},
    "query": BELOW_QUERY,
    "query/cli": BELOW_QUERY | {"query"},
    "extension": {"base", "schema", "storage", "query"},
    "collector": BELOW_QUERY | {"query", "stats"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def folder_of(path):
    """The folder that owns a path from the root, or None for an outside header."""
    if path.startswith(("telemark/v1/", "tmk_schema_proto")):  # Generated from schema/proto.
        return "schema"
    owners = [folder for folder in [*MAY_USE, "tests"] if path.startswith(folder + "/")]
    return max(owners, key=len, default=None)


def forbidden_includes(path, text):
    folder = folder_of(path)
    allowed = MAY_USE[folder] | {folder, None}
    return [
        f"{path} includes {header}"
        for header in INCLUDE.findall(text)
        if ".." in header or folder_of(header) not in allowed
    ]


def test_each_folder_includes_only_what_it_may_use():
    sources = {path for folder in MAY_USE for path in (ROOT / folder).rglob("*.[ch]")}
    assert sources
    faults = [
        fault
        for path in sorted(sources)
        for fault in forbidden_includes(str(path.relative_to(ROOT)), path.read_text())
    ]
    assert faults == []


def test_an_include_against_the_layers_is_caught():
    assert forbidden_includes("rpc/call.c", '#include "telemark/v1/batch.pb-c.h"')
    assert forbidden_includes("collector/main.c", '#include "query/cli/output.h"')
    assert forbidden_includes("base/log.c", '#include "../agent/agent.h"')
    assert not forbidden_includes("collector/main.c", '#include "query/sql/engine.h"')
