package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"google.golang.org/protobuf/proto"
)

const (
	burstBytes = 2 << 20
	maxSamples = 16000
	maxAge     = time.Hour
)

type pusher struct{}

// A receivedProfile describes one received profile, with its totals by profile type id.
type receivedProfile struct {
	Tenant  string
	Labels  map[string]string
	Totals  map[string]int64
	Samples int
}

func unpack(raw []byte) (*googlev1.Profile, int) {
	reader, err := gzip.NewReader(bytes.NewReader(raw))
	must(err)
	plain, err := io.ReadAll(reader)
	must(err)
	profile := &googlev1.Profile{}
	must(proto.Unmarshal(plain, profile))
	return profile, len(plain)
}

func sum(profile *googlev1.Profile, name string) map[string]int64 {
	totals, text := map[string]int64{}, profile.StringTable
	for i, column := range profile.SampleType {
		period := profile.PeriodType
		id := strings.Join([]string{name, text[column.Type], text[column.Unit], text[period.Type], text[period.Unit]}, ":")
		for _, sample := range profile.Sample {
			totals[id] += sample.Value[i]
		}
	}
	return totals
}

// Like Pyroscope, this server keeps the good profiles of a request that it refuses.
func (pusher) Push(_ context.Context, request *connect.Request[pushv1.PushRequest]) (
	*connect.Response[pushv1.PushResponse], error,
) {
	var refusal error
	size := 0
	for _, series := range request.Msg.Series {
		labels := map[string]string{}
		for _, label := range series.Labels {
			labels[label.Name] = label.Value
		}
		for _, sample := range series.Samples {
			profile, plainSize := unpack(sample.RawProfile)
			if size += plainSize; size > burstBytes || len(profile.Sample) > maxSamples {
				refusal = errors.New("too large")
			} else if time.Since(time.Unix(0, profile.TimeNanos)) > maxAge {
				refusal = errors.New("profile is outside of ingestion window")
			} else {
				tenant, totals := request.Header().Get("X-Scope-OrgID"), sum(profile, labels["__name__"])
				must(json.NewEncoder(os.Stdout).Encode(receivedProfile{tenant, labels, totals, len(profile.Sample)}))
			}
		}
	}
	if refusal != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, refusal)
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}

func serve() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	http.Handle(pushv1connect.NewPusherServiceHandler(pusher{}))
	fmt.Println(listener.Addr())
	must(http.Serve(listener, nil))
}
