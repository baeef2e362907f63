#!/usr/bin/env bash
# usage: make_man_page.sh NAME SECTION SUMMARY VERSION MARKDOWN...
# Writes NAME.SECTION.gz. A link keeps only its text.
set -euo pipefail
name=$1 section=$2 summary=$3 version=$4
shift 4

# Tables of sentences do not fit a terminal. A row's first cell becomes a term, and its last the definition.
tables_to_lists() {
    awk '!/^\|/ { row = 0; print; next }
        { gsub(/\\\|/, "\001"); count = split($0, cell, / *\| */) - 1; row++ }
        row == 1 { for (i = 3; i < count; i++) heading[i] = cell[i] }
        row > 2 {
            text = cell[count]
            for (i = 3; i < count; i++) if (cell[i] != "") text = text " (" heading[i] ": " cell[i] ")"
            text = cell[2] "\n: " text "\n"
            gsub(/\001/, "|", text)
            print text
        }'
}

{
    printf '# NAME\n\n%s - %s\n\n' "$name" "$summary"
    sed -E -e 's/\[([^]]*)\]\([^)]*\)/\1/g' -e '1s/^# .*/\U&/' -s -e "\$G" "$@" | tables_to_lists
    printf '# SEE ALSO\n\nstackwell(1), stackwell.yaml(5), stackwell-sql(7), and the manual in /usr/share/doc/stackwell.\n'
} | lowdown -s -Tman --out-no-smarty -M "title=$name" -M "section=$section" -M "source=Stackwell $version" |
    gzip -9n >"$name.$section.gz"
