"""Shows on small temporary trees what the two structural checks of `./dev lint` accept and refuse."""

import subprocess

import pytest

from harness import ROOT


def write_source(tree, path, text):
    (tree / path).parent.mkdir(parents=True)
    (tree / path).write_text(text + "\n")


def check_layers(tree, path, text):
    write_source(tree, path, text)
    return subprocess.run([ROOT / "tests/check_includes.sh", tree], capture_output=True, text=True)


@pytest.mark.parametrize(
    "header",
    ['"core/arena.h"', '"storage/segment/columns.h"', '"query/query.h"', "<sys/stat.h>"],
    ids=["downward", "downward into a subfolder", "own folder", "system"],
)
def test_an_include_that_keeps_the_order_is_accepted(tmp_path, header):
    done = check_layers(tmp_path, "query/a.c", f"#include {header}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "header",
    ['"daemon/daemon.h"', '"remote/http.h"', '"../daemon/daemon.h"', '"core/../daemon/daemon.h"', '"store.h"'],
    ids=["upward", "sideways", "leading dots", "dots after an allowed folder", "no folder"],
)
def test_an_include_that_breaks_the_order_is_refused_with_its_place(tmp_path, header):
    done = check_layers(tmp_path, "storage/segment/a.h", f"#include {header}")
    assert (done.returncode, done.stdout) == (1, f"storage/segment/a.h:1:#include {header}\n")
    assert done.stderr == "storage/ may include only: storage, host, core\n"


@pytest.mark.parametrize("header", ["<daemon/daemon.h>", "<core/arena.h>", "<./daemon/daemon.h>"])
def test_a_project_header_in_angle_brackets_is_refused(tmp_path, header):
    done = check_layers(tmp_path, "storage/a.c", f"#include {header}")
    assert done.returncode == 1
    assert "angle brackets" in done.stderr


def test_a_folder_of_c_sources_that_is_in_no_layer_is_refused(tmp_path):
    done = check_layers(tmp_path, "plugins/deep/a.c", "int a;")
    assert done.returncode == 1
    assert "plugins/ has C sources but is in no layer" in done.stderr


@pytest.mark.parametrize("path", ["tests/a.c", "build/generated/a.c", "docs/a.md"])
def test_tests_builds_and_folders_without_c_need_no_layer(tmp_path, path):
    assert check_layers(tmp_path, path, '#include "daemon/daemon.h"').returncode == 0


@pytest.mark.parametrize(
    ("text", "status"),
    [("/* core/a.c: adds numbers. */", 0), ("/* daemon/a.c: adds numbers. */", 1), ("#include <stdio.h>", 1)],
    ids=["own path", "another path", "no comment"],
)
def test_a_source_file_must_open_with_its_own_path(tmp_path, text, status):
    write_source(tmp_path, "core/a.c", text)
    command = [ROOT / "tests/check_opening_comments.sh", "core/a.c"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == status
