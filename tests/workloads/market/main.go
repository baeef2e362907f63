// Command market is a web shop in which incidents can be planted while it runs. A request for /plant?fault=NAME starts
// one of those in faults.go, and one with no name ends it. The command serves net/http/pprof, prints its port, and ends
// when its standard input closes.
package main

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"html/template"
	"io"
	"log"
	"math/rand"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"sort"
	"strings"
	"sync"
	"time"
)

type product struct {
	ID    int
	Name  string
	Price float64
	Tags  []string
}

var (
	port     = flag.Int("port", 0, "the port to serve on")
	supplier = flag.String("supplier", "", "the URL that is asked for quotes, if any")

	catalog     []product
	page        = template.Must(template.New("").Parse(`{{range .}}<li id="{{.ID}}">{{.Name}}: {{.Price}}</li>{{end}}`))
	compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	stock       sync.Mutex
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func someProducts(count int) []product {
	first := rand.Intn(len(catalog) - count)
	return catalog[first : first+count]
}

//go:noinline
func sign(text string) byte {
	digest := sha256.Sum256([]byte(text))
	for i := 0; i < scaled("slow_signing", 300, 40); i++ {
		digest = sha256.Sum256(digest[:])
	}
	return digest[0]
}

//go:noinline
func rankProducts() []int {
	scores := rand.Perm(scaled("slow_ranking", 3000, 5))
	sort.Ints(scores)
	return scores[:10]
}

//go:noinline
func encodeProducts(out io.Writer, products []product) {
	_ = json.NewEncoder(out).Encode(products) // A shopper may have left.
}

//go:noinline
func renderPage(out io.Writer) {
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(out)
	_ = page.Execute(compressor, someProducts(150))
	_ = compressor.Close()
}

// checkFraud takes about 5% of the CPU time, and about 10% with the fault strict_checks.
//
//go:noinline
func checkFraud(score uint64) uint64 {
	rounds := 95000
	if isPlanted("strict_checks") {
		rounds = 200000
	}
	for i := 0; i < rounds; i++ {
		score = score*score + uint64(i)
	}
	return score
}

//go:noinline
func reserveStock() {
	stock.Lock()
	defer stock.Unlock()
	if isPlanted("mutex") {
		time.Sleep(30 * time.Millisecond)
	}
}

//go:noinline
func askSupplier() {
	if reply, err := http.Get(*supplier); err == nil {
		_, _ = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
}

func browse(reply http.ResponseWriter, request *http.Request) {
	reply.Header().Set("ETag", fmt.Sprint(sign(request.URL.Path)))
	renderPage(reply)
	if isPlanted("allocation") {
		copyCatalog()
	}
}

func search(reply http.ResponseWriter, request *http.Request) {
	reply.Header().Set("ETag", fmt.Sprint(sign(request.URL.Path), rankProducts()))
	encodeProducts(reply, someProducts(400))
	if isPlanted("heap_leak") {
		cacheResponse()
	}
}

func order(reply http.ResponseWriter, request *http.Request) {
	fmt.Fprint(reply, checkFraud(uint64(sign(request.URL.Path))))
	reserveStock()
	if *supplier != "" {
		askSupplier()
	}
	if isPlanted("new_function") {
		validateCoupon(request.URL.Path)
	}
	if isPlanted("new_path") {
		auditOrder()
	}
	if isPlanted("goroutine_leak") {
		go watchOrder()
	}
}

func main() {
	flag.Parse()
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(int(time.Millisecond))
	for id := 0; id < 20000; id++ {
		name := fmt.Sprintf("product %x of shelf %d", rand.Int63(), id%97)
		catalog = append(catalog, product{id, name, rand.Float64() * 100, strings.Fields(name)})
	}
	http.HandleFunc("/browse", browse)
	http.HandleFunc("/search", search)
	http.HandleFunc("/order", order)
	http.HandleFunc("/plant", plant)

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	must(err)
	go func() { must(http.Serve(listener, nil)) }()
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	_, err = io.Copy(io.Discard, os.Stdin)
	must(err)
}
