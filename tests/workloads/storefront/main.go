// Command storefront is a server that does not link net/http/pprof, unless it is built with the tag "pprof". It prints
// each request, and ends when its standard input closes.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

// A probe must not mistake the first three ports for pprof. Only the last serves the default handlers.
var handlers = map[string]http.Handler{
	":8001": http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, "welcome") }),
	":8002": http.RedirectHandler("http://127.0.0.1:8000/debug/pprof/cmdline", http.StatusFound),
	":8003": http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }),
	":8004": http.DefaultServeMux,
}

// serve takes an address such as ":8001", or the path of a Unix socket that ends like one.
func serve(address string) {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		log.Fatal(http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			fmt.Println(address, request.URL.Path)
			handlers[address[strings.LastIndex(address, ":"):]].ServeHTTP(reply, request)
		})))
	}()
}

func main() {
	for _, address := range os.Args[1:] {
		serve(address)
	}
	fmt.Println("ready")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		log.Fatal(err)
	}
}
