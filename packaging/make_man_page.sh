#!/usr/bin/env bash
# usage: make_man_page.sh NAME SECTION SUMMARY VERSION MARKDOWN...
# Converts pages of the manual to one man page, NAME.SECTION.gz. Each link is replaced by its text, so a link must not
# span two lines.
set -euo pipefail
name=$1 section=$2 summary=$3 version=$4
shift 4

# Tables of sentences are too wide for a terminal, so each becomes a definition list. A row's first cell is the term and
# its last cell is the definition. The cells in between are appended in parentheses, with their column headings.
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
    printf 'Its tutorial, docs/tutorial.md, defines the terms series, window and gap.\n'
} | lowdown -s -Tman --out-no-smarty -M "title=$name" -M "section=$section" -M "source=Stackwell $version" |
    gzip -9n >"$name.$section.gz"
