"""Folders depend on each other in one direction, and so do modules: by includes and by calls."""

import graphlib
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from harness import BUILD, SOURCE

# A folder may use itself and the rows below its own. The longest match counts.
LAYERS = [
    "cli",
    "cli/annotate cli/convert cli/doctor cli/fit cli/plot cli/run cli/sql cli/trace",
    "cli/trace/merge cli/trace/msprof",
    "cli/trace/clock",
    "cli/trace/evidence cli/trace/solver",
    "cli/trace/io",
    "cli/spans cli/stamps",
    "cli/data",
    "cli/io",
    "daemon",
    "daemon/server",
    "daemon/device",
    "daemon/store",
    "daemon/config daemon/estimator daemon/runtime",
    "daemon/base",
    "drivers",
    "drivers/common",
    "agents/host",
    "agents",
    "lib/stamp",
    "lib/client",
    "lib/timeline",
    "lib/format",
    "lib/base",
]
ROWS = {folder: row for row, folders in enumerate(LAYERS) for folder in folders.split()}
# Each declares or lists the parts that use it.
TABLES = {"cli/commands.h", "drivers/table.c"}


def layer(path):
    return next((str(folder) for folder in Path(path).parents if str(folder) in ROWS), None)


def wrong_way(edges):
    return sorted((user, used) for user, used in edges if used not in TABLES and
                  layer(user) != layer(used) and ROWS[layer(user)] >= ROWS[layer(used)])


def cycle(edges):
    graph = defaultdict(set)
    for user, used in edges:
        graph[user].add(used)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


@pytest.fixture(scope="module")
def sources():
    return [str(path.relative_to(SOURCE)) for top in ("cli", "daemon", "drivers", "agents", "lib")
            for path in (SOURCE / top).rglob("*.[ch]")]


@pytest.fixture(scope="module")
def includes(sources):
    return {(path, header) for path in sources
            for header in re.findall(r'(?m)^#include "(.*/.*)"', (SOURCE / path).read_text())}


@pytest.fixture(scope="module")
def calls(sources):
    """From the compiled objects, so that no spelling hides a call."""
    objects = {}
    for command in json.loads((BUILD / "compile_commands.json").read_text()):
        path = (BUILD / command["file"]).resolve()
        name = str(path.relative_to(SOURCE)) if path.is_relative_to(SOURCE) else None
        if name in sources and (BUILD / command["output"]).exists():
            objects[command["output"]] = name
    symbols = subprocess.run(["nm", "-APg", *objects], cwd=BUILD, check=True, text=True,
                             capture_output=True).stdout
    rows = [(objects[output], name, kind)
            for output, name, kind in re.findall(r"(?m)^(.*): (\w+) (\w)", symbols)]
    homes = {name: path for path, name, kind in rows if kind == "T"}
    return {(path, homes[name]) for path, name, kind in rows if kind == "U" and name in homes}


def test_the_checks_see_a_fault():
    upwards = ("lib/timeline/a.c", "lib/client/b.h")
    sideways = ("daemon/config/a.c", "daemon/estimator/filter/b.c")
    assert wrong_way({upwards, upwards[::-1], sideways}) == [sideways, upwards]
    assert set(cycle({("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")})) == {"a", "b", "c"}


def test_every_source_is_in_a_layer(sources):
    assert [path for path in sources if not layer(path)] == []


def test_includes_point_one_way(includes):
    assert ("daemon/main.c", "daemon/server/server.h") in includes
    assert wrong_way(includes) == []


def test_calls_point_one_way(calls):
    assert ("daemon/main.c", "daemon/server/server.c") in calls
    assert wrong_way(calls) == []


def test_no_modules_call_each_other(calls):
    assert cycle(calls) == []


def test_all_sql_stands_in_the_store(sources):
    users = {layer(path) for path in sources
             if re.search(r"\b(sqlite3_\w+|STORE_RUN|STORE_INTEGER|store_query)\(",
                          (SOURCE / path).read_text())}
    # The extension is called by SQLite, and reads no table itself.
    assert users - {"cli/sql"} == {"daemon/store"}
