#!/usr/bin/env bash
# Runs a Go service under uneven load, a JVM and the daemon. It then plants an incident in the Go service, and asks
# `explain` what has happened. It writes only to build/demo.
set -euo pipefail
cd "$(dirname "$0")/../.."

folder=build/demo
db=$folder/profiles.db
children=()
usual_seconds=45
incident_seconds=25

stop_children() {
    ((${#children[@]})) && kill "${children[@]}" 2>/dev/null
    wait
}
trap 'stop_children || true' EXIT
trap 'exit 0' INT TERM

# wait_for WHAT COMMAND...: repeats COMMAND until it succeeds, and exits the script after a minute.
wait_for() {
    local what=$1 deadline=$((SECONDS + 60))
    shift
    until "$@" 2>/dev/null; do
        if ((SECONDS > deadline)); then
            echo "demo: gave up waiting for $what. The logs:" >&2
            tail "$folder"/*.log >&2
            exit 1
        fi
        sleep 0.2
    done
}

both_have_cpu() {
    [[ $(sqlite3 -readonly "$db" "SELECT count(*) FROM (
        SELECT sum(value_ns) AS ns FROM profiles WHERE event = 'cpu' GROUP BY service) WHERE ns > 1e9") == 2 ]]
}

show() {
    printf '\n$ %s\n' "$1"
    bash -c "$1"
}

rm -rf "$folder"
mkdir -p "$folder/jfr"
echo "demo: starting a Go service and a JVM"
for program in market shoppers; do
    (cd "tests/workloads/$program" && go build -buildvcs=false -o "$OLDPWD/$folder/$program" .)
done
javac -d "$folder" tests/workloads/Orders.java

# The workloads end when their standard input closes. Only this script holds the pipe open for writing, so they cannot
# outlive it.
mkfifo "$folder/lifeline"
exec 3<>"$folder/lifeline"
"$folder/market" <"$folder/lifeline" >"$folder/port" 2>"$folder/market.log" 3>&- &
children+=($!)
java -XX:StartFlightRecording=settings=profile -XX:FlightRecorderOptions=repository="$folder/jfr" \
    -cp "$folder" Orders <"$folder/lifeline" >"$folder/jvm.log" 2>&1 3>&- &
children+=($!)
wait_for "the Go service" test -s "$folder/port"
url=http://127.0.0.1:$(cat "$folder/port")
"$folder/shoppers" -rate 200 "$url" <"$folder/lifeline" 2>"$folder/shoppers.log" 3>&- &
children+=($!)

cat >"$folder/stackwell.yaml" <<END
storage: {path: $db}
listen: 127.0.0.1:0 # Any free port.
targets:
  - {service: api, pprof: "$url", interval: 5s, profiles: [cpu, heap, goroutine, mutex]}
  - {service: orders, jfr: $folder/jfr, interval: 5s, threads: true}
END
show "cat $folder/stackwell.yaml"
printf '\n$ build/stackwell run --config %s &\n' "$folder/stackwell.yaml"
build/stackwell run --config "$folder/stackwell.yaml" 2>"$folder/stackwell.log" 3>&- &
children+=($!)
echo "demo: collecting what is usual, for $usual_seconds s"
sleep $usual_seconds
wait_for "profiles" both_have_cpu

show "build/stackwell targets --db $db"
show "build/stackwell top --db $db --service api --limit 6"
show "build/stackwell top --db $db --service orders --limit 6"
show "sqlite3 -readonly -box $db \"
    SELECT service, frame, round(sum(value_ns) / 1e9, 2) AS seconds FROM samples
    WHERE event = 'cpu' AND end_time > unixepoch('now', '-15 minutes')
    GROUP BY service, frame ORDER BY seconds DESC LIMIT 8\""

printf '\ndemo: planting an incident. For %d s, one function of the Go service does five times its work\n' $incident_seconds
began=$(date +%T)
curl --silent --show-error --noproxy '*' "$url/plant?fault=slow_ranking"
sleep $incident_seconds
curl --silent --show-error --noproxy '*' "$url/plant"
printf 'demo: %s\n' "$(grep -o 'the [^:]* is at http.*' "$folder/stackwell.log")"
show "build/stackwell explain --db $db --from $began"
if [[ -t 0 && -t 1 ]]; then
    printf '\ndemo: still collecting. Open the web UI, or try those commands in another terminal; Enter stops it. '
    read -r
    echo "demo: stopping. To see the web UI again: build/stackwell run --db $db"
fi
