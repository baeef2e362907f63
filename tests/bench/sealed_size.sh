#!/usr/bin/env bash
# Compares an hour of real profiles, sealed, with the same profiles as gzipped files.
set -euo pipefail
cd "$(dirname "$0")/../.."

hour=build/bench/hour
if [[ ! -s $hour/javac.jfr.gz ]]; then
    echo "(recording for an hour; later runs reuse the files)" >&2
    mkdir -p $hour/go $hour/classes
    (cd tests/workloads/typechecker && go build -buildvcs=false -o "../../../$hour/typechecker" .)
    GOMAXPROCS=1 $hour/typechecker -folder $hour/go &
    java -XX:+UseSerialGC -XX:StartFlightRecording=settings=profile,maxsize=4g,filename=$hour/javac.jfr \
        tests/workloads/CompileLoop.java 3600 -d $hour/classes tests/workloads/*.java >/dev/null
    wait
    gzip -f $hour/javac.jfr
fi

rm -f $hour/empty.db
echo "main 1" | build/stackwell import --db $hour/empty.db - 2>/dev/null
empty=$(stat -c %s $hour/empty.db)
echo "a nearly empty database: $empty bytes"

# compare NAME END FILE...
# With an END in Unix seconds, the files are moved to end there, 10 s apart. With "-" they keep their times.
compare() {
    local db=$hour/$1.db end=$2 file files plain sealed
    rm -f "$db"
    if [[ $end == - ]]; then
        build/stackwell import --db "$db" "${@:3}" 2>/dev/null
    else
        end=$((end - 10 * ($# - 2)))
        for file in "${@:3}"; do
            build/stackwell import --db "$db" --time $((end += 10)) "$file" 2>/dev/null
        done
    fi
    plain=$(($(stat -c %s "$db") - empty))
    build/stackwell compact --db "$db" --seal-after 0s 2>/dev/null
    sealed=$(($(stat -c %s "$db") - empty))
    files=$(cat "${@:3}" | wc -c)
    echo "$1: gzipped $files bytes; the database grows by $plain plain and $sealed sealed," \
        "$((files / sealed)).$((10 * files / sealed % 10)) times smaller"
}

# A daemon that keeps running fills whole clock hours. An hour that straddles two stores its symbols and summary twice.
whole_hour=$(($(date +%s) / 3600 * 3600))
compare go-in-one-hour $whole_hour $hour/go/*.pb.gz
compare javac-in-one-hour $whole_hour $hour/javac.jfr.gz
compare go-as-recorded - $hour/go/*.pb.gz
compare javac-as-recorded - $hour/javac.jfr.gz
