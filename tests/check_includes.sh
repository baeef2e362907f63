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
    'host'
    'core'
)
all_folders=${layers[*]}
status=0

refuse() {
    echo "$1" >&2
    status=1
}

# includes FOLDER PATTERN: prints the #include lines under FOLDER whose operand starts with PATTERN.
includes() {
    grep -rnE --include='*.[ch]' "^\s*#\s*include\s*$2" "$1"
}

for line in "${!layers[@]}"; do
    lower=${layers[*]:line+1}
    for folder in ${layers[line]}; do
        [[ -d $folder ]] || continue
        allowed="$folder${lower:+ $lower}"
        # The path must start with an allowed folder, and may not climb out of it again with "..".
        if includes "$folder" '"' | grep -vE "^[^\"]*\"(${allowed// /|})(/\w[^/\"]*)+\""; then
            refuse "$folder/ may include only: ${allowed// /, }"
        fi
        # The compiler finds our headers in angle brackets too, which would hide them from the check above.
        if includes "$folder" "<((${all_folders// /|}|tests)/|[^>]*\./)"; then
            refuse "$folder/ must include the project's headers in quotes, not in angle brackets"
        fi
    done
done

for folder in */; do
    folder=${folder%/}
    [[ " $all_folders tests node_modules " != *" $folder "* && $folder != build* ]] || continue
    if [[ -n $(find "$folder" -name '*.[ch]' -print -quit) ]]; then
        refuse "$folder/ has C sources but is in no layer; add it to the list in tests/check_includes.sh"
    fi
done
exit $status
