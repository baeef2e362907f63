#!/usr/bin/env bash
# Checks that each given C file opens with a comment that names its own path, such as "/* core/arena.c: ...".
# The paths must be relative to the root of the checkout.
set -euo pipefail

status=0
for file in "$@"; do
    if [[ $(head -n 1 "$file") != "/* $file: "* ]]; then
        echo "$file:1: the file must open with \"/* $file: \" and a sentence on what it does" >&2
        status=1
    fi
done
exit $status
