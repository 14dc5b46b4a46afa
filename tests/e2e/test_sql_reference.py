"""The manual says of each SQL table what the table `schema` does."""

import re
from collections import defaultdict

from support import ROOT

# The pages that describe a table whose columns sql.md does not list.
PAGES = {
    "captures": ["capture"],
    "capture_hosts": ["capture"],
    "triggers": ["capture"],
    "forwarders": ["forwarding"],
    "why": ["why"],
    "outliers": ["outliers"],
    "changes": ["changes", "outliers"],
    "compare": ["changes", "outliers"],
    **dict.fromkeys(["critical_path", "critical_path_stats", "ancestors", "descendants"], ["path"]),
    **dict.fromkeys(["presentation", "tiles", "tile_history", "timelines", "sketch"], ["views"]),
}


def read(*pages):
    return "\n".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)


def words(text):
    return re.findall(r"\w+", text)


def listed_columns(page):
    """Each table in a row under the heading `Table | Columns`, with the columns beside it."""
    for rows in re.findall(r"\| Table \| Columns \|\n\|[-|]+\n((?:\|.*\n)+)", page):
        for names, columns in re.findall(r"\| (.*?) \| (.*) \|", rows):
            unlinked = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", columns)
            for name in re.findall(r"`(\w+)", names) if not columns.startswith("See") else []:
                yield name, words(re.sub(r"\(.*?\)", "", unlinked))


def test_the_manual_has_every_table_and_function_as_it_is(collector):
    schema = collector.query("SELECT * FROM schema")
    reference = read("sql")
    assert {
        row["name"] for row in schema if not re.search(rf"`{row['name']}\b", reference)
    } == set()

    tables = defaultdict(lambda: {"column": [], "hidden": [], "argument": []})
    for row in schema:
        if row["kind"] == "table":
            assert row["type"], f"{row} has no type; for a view, add it to query/sql/schema.c"
            tables[row["name"]][row["role"]].append(row["column"])

    listed = dict(listed_columns(read("sql", "path")))
    assert len(listed) > 20
    assert listed == {name: tables[name]["column"] for name in listed}
    for name, table in tables.items():
        page = read(*PAGES.get(name, ["sql"]))
        assert set(table["column"] + table["hidden"]) - set(words(page)) == set(), name
        if table["argument"]:
            signatures = re.findall(rf"`{name}\(([\w ,\[\]]*)\)`", page)
            assert table["argument"] in map(words, signatures), name
    assert tables["samples"]["hidden"] == ["flags", "arrival"]
