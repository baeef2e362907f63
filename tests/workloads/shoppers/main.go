// Command shoppers sends requests to the shops at the URLs that it is given, and is their supplier. The load is uneven:
// it wanders, has bursts, differs between the shops, and its mix of routes drifts. A request does not wait for earlier
// ones. /plant?fault=slow_peer slows the supplier down. The command ends when its standard input closes.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

var (
	port     = flag.Int("port", 0, "the supplier's port")
	meanRate = flag.Float64("rate", 25, "the usual number of requests that each shop gets in a second")
	seed     = flag.Int64("seed", 1, "the seed of the load")
	isSteady = flag.Bool("steady", false, "keep the load steady")

	routes = []string{"/browse", "/search", "/order"}
	client = http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	isSlow atomic.Bool
)

// wander takes one second's step of a random walk that returns to 0 within about 40 s, and strays by about `spread`.
func wander(dice *rand.Rand, value, spread float64) float64 {
	const kept = 0.975
	return kept*value + spread*math.Sqrt(1-kept*kept)*dice.NormFloat64()
}

func ask(url string, after time.Duration) {
	time.Sleep(after)
	if reply, err := client.Get(url); err == nil {
		_, _ = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
}

func shop(urls []string) {
	dice := rand.New(rand.NewSource(*seed))
	level, burstSeconds := 0.0, 0
	byShop, byRoute := make([]float64, len(urls)), make([]float64, len(routes))
	for range time.Tick(time.Second) {
		if !*isSteady {
			level = wander(dice, level, 0.3)
			if burstSeconds--; dice.Intn(45) == 0 {
				burstSeconds = 3 + dice.Intn(10)
			}
			for i := range byShop {
				byShop[i] = wander(dice, byShop[i], 0.15)
			}
			for i := range byRoute {
				byRoute[i] = wander(dice, byRoute[i], 0.03)
			}
		}
		for i, url := range urls {
			for j, route := range routes {
				rate := *meanRate / float64(len(routes)) * math.Exp(level+byShop[i]+byRoute[j])
				if burstSeconds > 0 {
					rate *= 2.5
				}
				for at := dice.ExpFloat64() / rate; at < 1; at += dice.ExpFloat64() / rate {
					go ask(url+route, time.Duration(at*float64(time.Second)))
				}
			}
		}
	}
}

func main() {
	flag.Parse()
	http.HandleFunc("/plant", func(_ http.ResponseWriter, request *http.Request) {
		isSlow.Store(request.FormValue("fault") == "slow_peer")
	})
	http.HandleFunc("/quote", func(reply http.ResponseWriter, _ *http.Request) {
		delay := time.Duration(rand.ExpFloat64() * float64(4*time.Millisecond))
		if isSlow.Load() {
			delay += 300 * time.Millisecond
		}
		time.Sleep(delay)
		fmt.Fprint(reply, "in stock")
	})
	go func() { log.Fatal(http.ListenAndServe(fmt.Sprintf("127.0.0.1:%d", *port), nil)) }()
	go shop(flag.Args())
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		log.Fatal(err)
	}
}
