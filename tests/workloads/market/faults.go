package main

import (
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var (
	fault atomic.Value

	leaks     sync.Mutex // It guards the next three.
	responses [][]byte
	lastCopy  []product
	mended    = make(chan struct{})
)

func isPlanted(name string) bool {
	return fault.Load() == name
}

// scaled returns the usual amount of some work, or a multiple of it while that fault is planted.
func scaled(name string, usual, factor int) int {
	if isPlanted(name) {
		return usual * factor
	}
	return usual
}

func plant(_ http.ResponseWriter, request *http.Request) {
	fault.Store(request.FormValue("fault"))
	leaks.Lock()
	hasLeaked := len(responses) > 0
	responses = nil
	close(mended)
	mended = make(chan struct{})
	leaks.Unlock()
	if hasLeaked {
		// The heap profile lags by up to two garbage collections.
		runtime.GC()
		runtime.GC()
	}
	if isPlanted("busy_loop") {
		go rebuildIndex()
	}
}

//go:noinline
func validateCoupon(code string) bool {
	return regexp.MustCompile(`^(\w{1,40}-){1,20}[a-z]+$`).MatchString(strings.Repeat(code[1:]+"-", 3000))
}

//go:noinline
func auditOrder() {
	encodeProducts(io.Discard, someProducts(4000))
}

//go:noinline
func copyCatalog() {
	copied := append([]product(nil), catalog...)
	leaks.Lock()
	defer leaks.Unlock()
	lastCopy = copied
}

//go:noinline
func cacheResponse() {
	response := make([]byte, 64<<10)
	leaks.Lock()
	defer leaks.Unlock()
	responses = append(responses, response)
}

//go:noinline
func watchOrder() {
	leaks.Lock()
	done := mended
	leaks.Unlock()
	<-done
}

//go:noinline
func rebuildIndex() (count int) {
	for isPlanted("busy_loop") {
		for _, product := range catalog {
			count += strings.Count(product.Name, "f 1")
		}
		time.Sleep(4 * time.Millisecond)
	}
	return count
}
