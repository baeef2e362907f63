"""Runs the main() of each benchmark module that is named on the command line, one after another."""

import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name).main()
