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

# compare NAME FILE...
compare() {
    local db=$hour/$1.db files plain sealed
    rm -f "$db"
    build/stackwell import --db "$db" "${@:2}" 2>/dev/null
    plain=$(stat -c %s "$db")
    build/stackwell compact --db "$db" --seal-after 0s 2>/dev/null
    sealed=$(stat -c %s "$db")
    files=$(cat "${@:2}" | wc -c)
    echo "$1: gzipped $files bytes; the whole database $plain plain and $sealed sealed," \
        "$((files / sealed)).$((10 * files / sealed % 10)) times smaller"
}

compare go $hour/go/*.pb.gz
compare javac $hour/javac.jfr.gz
