package main

import (
	"context"
	"fmt"
	"net/http"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func ask[Request, Reply any](
	method func(context.Context, *connect.Request[Request]) (*connect.Response[Reply], error), text string,
) {
	request := new(Request)
	must(protojson.Unmarshal([]byte(text), any(request).(proto.Message)))
	reply, err := method(context.Background(), connect.NewRequest(request))
	if err != nil {
		fmt.Printf("{\"error\": %q}\n", err.Error())
		return
	}
	fmt.Println(protojson.Format(any(reply.Msg).(proto.Message)))
}

func call(url, codec, name, text string) {
	var options []connect.ClientOption
	if codec == "json" {
		options = append(options, connect.WithProtoJSON(), connect.WithSendGzip())
	}
	client := querierv1connect.NewQuerierServiceClient(http.DefaultClient, url, options...)
	switch name {
	case "ProfileTypes":
		ask(client.ProfileTypes, text)
	case "LabelNames":
		ask(client.LabelNames, text)
	case "LabelValues":
		ask(client.LabelValues, text)
	case "SelectSeries":
		ask(client.SelectSeries, text)
	case "SelectMergeStacktraces":
		ask(client.SelectMergeStacktraces, text)
	case "Series":
		ask(client.Series, text)
	case "GetProfileStats":
		ask(client.GetProfileStats, text)
	case "SelectHeatmap":
		ask(client.SelectHeatmap, text)
	case "SelectMergeSpanProfile":
		ask(client.SelectMergeSpanProfile, text)
	case "SelectMergeProfile":
		ask(client.SelectMergeProfile, text)
	case "AnalyzeQuery":
		ask(client.AnalyzeQuery, text)
	case "Diff":
		ask(client.Diff, text)
	}
}
