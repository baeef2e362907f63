#!/usr/bin/env bash
# Measures the JFR decoder on two recordings of one chunk each, the second with ten times the events of the first.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p build/bench
echo "JFR, decoded and aggregated, on$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2)"
for millions in 4 40; do
    recording=build/bench/storm-$millions.jfr
    if [[ ! -s $recording ]]; then
        echo "(recording $millions million allocations; later runs reuse the file)" >&2
        java -XX:+UseSerialGC -XX:TLABSize=2k -XX:MinTLABSize=2k -XX:-ResizeTLAB \
            -XX:FlightRecorderOptions=maxchunksize=2G tests/workloads/EventStorm.java "$recording" "$millions"
    fi
    build/tests/jfr_decode "$recording"
done
