#!/usr/bin/env bash
# Includes point one way: cli > daemon > {decoders, storage, remote, report, config} > core.
set -euo pipefail
cd "$(dirname "$0")/.."

middle='decoders|storage|remote|report|config'
status=0
for folder in core ${middle//|/ } daemon cli; do
    case $folder in
    cli) allowed="cli|daemon|$middle|core" ;;
    daemon) allowed="daemon|$middle|core" ;;
    *) allowed="$folder|core" ;;
    esac
    if grep -rnE --include='*.[ch]' '^#\s*include\s*"' "$folder" | grep -vE "include\s*\"($allowed)/[^.]"; then
        echo "$folder/ may include only: ${allowed//|/, }" >&2
        status=1
    fi
done
exit $status
