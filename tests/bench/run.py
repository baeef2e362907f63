"""Runs the benchmarks that are named, one after another."""

import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name).main()
