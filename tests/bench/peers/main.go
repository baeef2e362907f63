// Command peers runs other projects' decoders, for the benchmarks. Each mode prints what it found, as JSON.
//
//	peers jfr FILE        Grafana's jfr-parser: the total of each sample type
//	peers parse FILE      google/pprof's Parse: its CPU time, and the total
//	peers walk FILE       Datadog's pproflite: its CPU time, and the total
//	peers serve FILE...   answer every request with the next of these files, until standard input closes
//
// The module is named as a part of Datadog's, as pproflite is an internal package of that.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/DataDog/dd-trace-go/v2/profiler/internal/pproflite"
	"github.com/google/pprof/profile"
	jfr "github.com/grafana/jfr-parser/pprof"
)

const runs = 21

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func timed(work func() int64) any {
	var seconds []float64
	var total int64
	for range runs {
		began := cpuSeconds()
		total = work()
		seconds = append(seconds, cpuSeconds()-began)
	}
	slices.Sort(seconds)
	return map[string]any{"seconds": seconds[runs/2], "total": total}
}

func readJFR(data []byte) any {
	input := &jfr.ParseInput{StartTime: time.Now(), EndTime: time.Now(), SampleRate: 1e9}
	totals := map[string]int64{}
	for _, found := range must(jfr.ParseJFR(data, input, nil)).Profiles {
		for i, column := range found.Profile.SampleType {
			for _, sample := range found.Profile.Sample {
				totals[found.Profile.StringTable[column.Type]] += sample.Value[i]
			}
		}
	}
	return totals
}

func parse(data []byte) (total int64) {
	for _, sample := range must(profile.ParseData(data)).Sample {
		total += sample.Value[len(sample.Value)-1]
	}
	return total
}

func walk(decoder *pproflite.Decoder, data []byte) (total int64) {
	decoder.Reset(data)
	must(0, decoder.FieldEach(func(field pproflite.Field) error {
		if sample, ok := field.(*pproflite.Sample); ok {
			total += sample.Value[len(sample.Value)-1]
		}
		return nil
	}))
	return total
}

func serve(paths []string) {
	var bodies [][]byte
	var next atomic.Int64
	for _, path := range paths {
		bodies = append(bodies, must(os.ReadFile(path)))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go func() {
		log.Fatal(http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			_, _ = reply.Write(bodies[next.Add(1)%int64(len(bodies))])
		})))
	}()
	must(io.Copy(io.Discard, os.Stdin))
}

func main() {
	data, decoder := must(os.ReadFile(os.Args[2])), pproflite.NewDecoder(nil)
	var result any
	switch os.Args[1] {
	case "jfr":
		result = readJFR(data)
	case "parse":
		result = timed(func() int64 { return parse(data) })
	case "walk":
		result = timed(func() int64 { return walk(decoder, data) })
	case "serve":
		serve(os.Args[2:])
	}
	must(0, json.NewEncoder(os.Stdout).Encode(result))
}
