"""Runs the unit tests of web/logic/, which are the *.test.js files beside this one, with Node's own test runner."""

import os
import pathlib
import subprocess

import pytest


@pytest.mark.parametrize("source", sorted(pathlib.Path(__file__).parent.glob("*.test.js")), ids=lambda path: path.name)
def test_the_unit_tests_of_a_file_pass(source, tmp_path):
    bundle = tmp_path / "bundle.mjs"
    options = ["--bundle", "--platform=node", "--format=esm", "--sourcemap=inline", "--log-level=warning"]
    subprocess.run(["esbuild", source, f"--outfile={bundle}", *options], check=True)
    # This zone has daylight saving time, and is not UTC.
    subprocess.run(["node", "--enable-source-maps", bundle], check=True, env={**os.environ, "TZ": "Europe/Berlin"})
