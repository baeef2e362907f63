#!/usr/bin/env bash
# Checks the order of the layers: a folder may include only its own headers and those of the folders on lower lines.
# Folders on one line may not include each other. It checks the tree at $1, by default this checkout.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

layers=(
    'cli'
    'daemon'
    'sources exchange'
    'server'
    'report'
    'query'
    'ingest'
    'decoders storage remote config'
    'core'
)

status=0
for line in "${!layers[@]}"; do
    lower=${layers[*]:line+1}
    for folder in ${layers[line]}; do
        allowed="$folder${lower:+ $lower}"
        # The path must start with an allowed folder, and may not climb out of it again with "..".
        if grep -rnE --include='*.[ch]' '^#\s*include\s*"' "$folder" | grep -vE "include\s*\"(${allowed// /|})(/\w[^/\"]*)+\""; then
            echo "$folder/ may include only: ${allowed// /, }" >&2
            status=1
        fi
    done
done
exit $status
