#!/usr/bin/env bash
# Measures how often `diff --fail-above 10%` is wrong. Two copies of the Go service run for 22 minutes; in one,
# main.checkFraud takes about 10% of the CPU instead of 5%. Each minute is then compared with the one before it.
# The profiles are kept in build/bench/diff.db, and a later run reuses them.
set -euo pipefail
cd "$(dirname "$0")/../.."

comparisons=20
folder=build/bench
db=$folder/diff.db

collect() {
    local seconds=$(((comparisons + 1) * 60 + 20))
    echo "(collecting for $seconds s)" >&2
    (cd tests/workloads/goservice && go build -buildvcs=false -o "$OLDPWD/$folder/goservice" .)
    exec 3< <(sleep $seconds | "$folder/goservice") 4< <(sleep $seconds | "$folder/goservice" -strict-checks)
    read -r usual <&3
    read -r strict <&4
    timeout --preserve-status $((seconds - 1)) build/stackwell run --config - <<END
storage: {path: $db.new}
listen: "off"
targets:
  - {service: usual, pprof: "$usual", interval: 10s, profiles: [cpu]}
  - {service: strict, pprof: "$strict", interval: 10s, profiles: [cpu]}
END
    mv "$db.new" "$db"
}

# compare MINUTE SERVICE: sets `table`, and succeeds if --fail-above made the command fail.
compare() {
    local from=$((start + $1 * 60)) status=0
    table=$(build/stackwell diff --db "$db" --format csv --fail-above 10% --service "$2" --from $from --to $((from + 60)) \
        --base-service usual --base-from $((from - 60)) 2>/dev/null) || status=$?
    ((status == 0 || status == 3)) || exit "$status"
    ((status == 3))
}

mkdir -p "$folder"
[[ -s $db ]] || collect
start=$(sqlite3 "$db" "SELECT CAST(min(start_time) + 7 AS INTEGER) FROM profiles")
sqlite3 "$db" "SELECT printf('%s: %.2f cores, %.1f%% of them in main.checkFraud', service,
    sum(value) / 1e9 / (max(end_time) - min(start_time)), 100.0 * sum(value * (stack LIKE '%main.checkFraud%')) / sum(value))
    FROM samples GROUP BY service"

alarms=0 marked=0 found=0
for ((minute = 1; minute <= comparisons; minute++)); do
    if compare $minute usual; then alarms=$((alarms + 1)); fi
    if [[ $table == *,true* ]]; then marked=$((marked + 1)); fi
    if compare $minute strict && grep -q '^"main.checkFraud",.*,true' <<<"$table"; then found=$((found + 1)); fi
done
echo "unchanged: --fail-above failed in $alarms of $comparisons comparisons, and some function was marked in $marked"
echo "changed: --fail-above failed with main.checkFraud marked in $found of $comparisons"
