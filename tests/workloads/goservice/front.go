package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

// These flags imitate the ways in which a real service guards its profiles, or fails to serve them.
var (
	address           = flag.String("listen", "127.0.0.1:0", "address to serve on, or the path of a socket")
	certFile          = flag.String("cert", "", "serve HTTPS with this certificate")
	keyFile           = flag.String("key", "", "its key")
	clientCAFile      = flag.String("client-ca", "", "demand a client certificate that this authority has signed")
	authorizationFile = flag.String("authorization", "", "demand the Authorization header that this file holds")
	hidesProfiles     = flag.Bool("no-pprof", false, "serve a mux that has no pprof handlers")
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func guard(reply http.ResponseWriter, request *http.Request) {
	if *authorizationFile != "" {
		wanted, err := os.ReadFile(*authorizationFile)
		if err != nil || request.Header.Get("Authorization") != string(bytes.TrimSpace(wanted)) {
			// The reply repeats the credentials that were sent, as the replies of careless servers do.
			http.Error(reply, "refused: "+request.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
	}
	if *hidesProfiles {
		http.NotFound(reply, request)
		return
	}
	http.DefaultServeMux.ServeHTTP(reply, request)
}

// serveProfiles returns once it listens.
func serveProfiles() net.Addr {
	network := "tcp"
	if strings.HasPrefix(*address, "/") {
		network = "unix"
	}
	listener, err := net.Listen(network, *address)
	must(err)
	server := &http.Server{Handler: http.HandlerFunc(guard)}
	if *clientCAFile != "" {
		authority, err := os.ReadFile(*clientCAFile)
		must(err)
		server.TLSConfig = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
		server.TLSConfig.ClientCAs.AppendCertsFromPEM(authority)
	}
	go func() {
		if *certFile != "" {
			must(server.ServeTLS(listener, *certFile, *keyFile))
		}
		must(server.Serve(listener))
	}()
	return listener.Addr()
}
