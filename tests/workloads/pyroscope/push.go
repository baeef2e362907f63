package main

import (
	"crypto/sha256"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	ledger   sync.Mutex
	receipts [16][]byte
)

//go:noinline
func signOrders() {
	for slot := 0; ; slot++ {
		ledger.Lock()
		receipt := make([]byte, 1<<20)
		receipt[0] = sha256.Sum256(receipt)[0]
		receipts[slot%len(receipts)] = receipt
		time.Sleep(5 * time.Millisecond)
		ledger.Unlock()
	}
}

func push(url, token string) {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	_, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "checkout",
		ServerAddress:     url,
		BasicAuthUser:     "anyone",
		BasicAuthPassword: token,
		Tags:              map[string]string{"env": "prod"},
		UploadRate:        time.Second,
		ProfileTypes: append(pyroscope.DefaultProfileTypes, pyroscope.ProfileGoroutines,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration),
	})
	must(err)
	go signOrders()
	go signOrders()
	_, err = io.Copy(io.Discard, os.Stdin)
	must(err)
}
