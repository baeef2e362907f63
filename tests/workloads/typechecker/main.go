// Command typechecker type-checks the standard library over and over, and writes 10 s CPU profiles of itself.
package main

import (
	"flag"
	"fmt"
	"go/build"
	"go/importer"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

func checkForever() {
	build.Default.CgoEnabled = false
	for {
		loader := importer.ForCompiler(token.NewFileSet(), "source", nil)
		for _, name := range []string{"net/http", "go/types", "encoding/json", "database/sql", "html/template"} {
			if _, err := loader.Import(name); err != nil {
				log.Fatal(err)
			}
		}
	}
}

func record(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	time.Sleep(10 * time.Second)
	pprof.StopCPUProfile()
	return file.Close()
}

func main() {
	folder := flag.String("folder", ".", "where to write the profiles")
	count := flag.Int("count", 360, "how many to write")
	flag.Parse()
	go checkForever()
	for i := 0; i < *count; i++ {
		if err := record(filepath.Join(*folder, fmt.Sprintf("cpu-%03d.pb.gz", i))); err != nil {
			log.Fatal(err)
		}
	}
}
