// Command spanlabels writes a CPU profile of itself to standard output. Most of its samples have the labels that a
// tracer gives them. Span n, from 1 to 4, has the id n in 16 hexadecimal digits, and works for n times 100 ms.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"
)

//go:noinline
func work(duration time.Duration) {
	var digest [sha256.Size]byte
	for start := time.Now(); time.Since(start) < duration; {
		digest = sha256.Sum256(digest[:])
	}
}

func main() {
	if err := pprof.StartCPUProfile(os.Stdout); err != nil {
		log.Fatal(err)
	}
	defer pprof.StopCPUProfile()
	work(200 * time.Millisecond)
	for n := 1; n <= 4; n++ {
		labels := pprof.Labels("span_id", fmt.Sprintf("%016x", n), "span_name", fmt.Sprintf("GET /%d", n%2))
		pprof.Do(context.Background(), labels, func(context.Context) { work(time.Duration(n) * 100 * time.Millisecond) })
	}
}
