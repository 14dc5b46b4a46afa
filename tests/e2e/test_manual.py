"""The manual's links lead somewhere, and the flags and source files that it names exist."""

import re

from support import ROOT
from surface import pinned

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FOLDERS = "|".join(sorted(path.parent.name for path in ROOT.glob("*/CMakeLists.txt")) + ["query"])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert len(found) > len(PAGES)
    assert [
        f"{page.name}: {path.name}#{anchor}"
        for page, path, anchor in found
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links(ROOT / "README.md")} | {ROOT / "README.md"}
    assert [page.name for page in PAGES if page not in listed] == []


def test_commands_use_flags_that_exist():
    known = {line.removesuffix(" VALUE") for line in pinned("options")}
    commands = {line.split()[1] for line in known if re.fullmatch(r"telemark \w+", line)}
    used = []
    for page in PAGES:
        text = re.sub(r"\\\n|\"[^\"\n]*\"|'[^'\n]*'", " ", page.read_text())
        for program, rest in re.findall(
            r"(?<![\w/-])(?<!-p )(telemark(?:-agent|-collector)?) ([^`|#;&\n]*)", text
        ):
            words = rest.partition(" -- ")[0].split()
            command = next((word for word in words if word in commands), "")
            flags = (word.partition("=")[0] for word in words if re.match(r"--\w", word))
            used += [(page.name, program, command, flag) for flag in flags]
    assert len(used) > len(PAGES)
    assert [
        (page, program, command, flag)
        for page, program, command, flag in used
        if not {f"{program} {flag}", f"{program} {command} {flag}"} & known
    ] == []


def test_source_files_exist():
    pattern = rf"`((?:{FOLDERS})/[\w/]*\.(?:[ch]|sql|proto|js))`"
    named = [(page, path) for page in PAGES for path in re.findall(pattern, prose(page))]
    assert named
    real = [(page, path) for page, path in named if "NAME" not in path]
    assert [f"{page.name}: {path}" for page, path in real if not (ROOT / path).exists()] == []
