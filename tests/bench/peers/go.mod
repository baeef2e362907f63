module github.com/DataDog/dd-trace-go/v2/profiler/peers

go 1.26.8

require (
	github.com/DataDog/dd-trace-go/v2 v2.12.0
	github.com/google/pprof v0.0.0-20261207092506-5fc685c84086
	github.com/grafana/jfr-parser/pprof v0.0.4
)

require (
	github.com/grafana/jfr-parser v0.9.3 // indirect
	github.com/grafana/pyroscope/api v0.4.0 // indirect
	github.com/richardartoul/molecule v1.0.1-0.20240531184615-7ca0df43c0b3 // indirect
	golang.org/x/text v0.42.0 // indirect
	google.golang.org/protobuf v1.36.12-0.20260116114154-8c4c4ae446ca // indirect
)
