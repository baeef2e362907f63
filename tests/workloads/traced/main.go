// A traced service that handles many requests, of which one is slow. It pushes its CPU profile with Pyroscope's SDK,
// and prints the slow request's span id, its trace id, and the CPU time that its thread's clock measured.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"runtime"
	"time"

	otelpyroscope "github.com/grafana/otel-profiling-go"
	"github.com/grafana/pyroscope-go"
	"go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/sys/unix"
)

var (
	server   = flag.String("server", "", "the URL to push to")
	requests = flag.Int("requests", 10000, "the number of requests")
	usual    = flag.Duration("usual", 250*time.Microsecond, "the CPU time of a usual request")
	slow     = flag.Duration("slow", 500*time.Millisecond, "the CPU time of the slow one")
)

func threadTime() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		log.Fatal(err)
	}
	return time.Duration(now.Nano())
}

func burn(cost time.Duration) {
	block := make([]byte, 16<<10)
	for end := threadTime() + cost; threadTime() < end; {
		block[0] = sha256.Sum256(block)[0]
	}
}

//go:noinline
func lookUpPrice() { burn(*usual) }

//go:noinline
func rebuildCatalog() { burn(*slow) }

func main() {
	flag.Parse()
	runtime.LockOSThread()
	// The profiler is off for a moment at each upload, so the program uploads only once, at the end.
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: "checkout",
		ServerAddress:   *server,
		UploadRate:      time.Hour,
		ProfileTypes:    []pyroscope.ProfileType{pyroscope.ProfileCPU},
	})
	if err != nil {
		log.Fatal(err)
	}
	tracer := otelpyroscope.NewTracerProvider(trace.NewTracerProvider()).Tracer("checkout")
	for number := range *requests {
		_, span := tracer.Start(context.Background(), "GET /price")
		start := threadTime()
		lookUpPrice()
		if number == *requests*2/3 {
			rebuildCatalog()
			fmt.Println(span.SpanContext().SpanID(), span.SpanContext().TraceID(), int64(threadTime()-start))
		}
		span.End()
	}
	profiler.Flush(true)
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}
