package main

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

// metric reads one of weir's metrics that has a single series.
func (s site) metric(ctx context.Context, name string) (float64, error) {
	got, err := fetch(ctx, client, "http://"+s.API+"/metrics", http.Header{"Authorization": {"Bearer " + secret}})
	if err != nil {
		return 0, err
	}
	series := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllSubmatch(got.body, -1)
	if len(series) != 1 {
		return 0, fmt.Errorf("%s has %d series, want 1", name, len(series))
	}
	return strconv.ParseFloat(string(series[0][1]), 64)
}
