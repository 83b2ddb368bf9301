package main

import (
	"testing"
	"time"
)

const wrkReport = `Running 1s test @ http://127.0.0.1:8080/small
  1 threads and 64 connections
  90210 requests in 1.00s, 104.12MB read
Requests/sec:  90119.88
`

func TestParseWrkReadsTheTotals(t *testing.T) {
	got, err := parseWrk([]byte(wrkReport + `totals: {"requests":90210,"elapsed":1001000000,"p99":850000,"badStatuses":0,"socketErrors":0}` + "\n"))
	want := totals{Requests: 90210, Elapsed: 1001 * time.Millisecond, P99: 850 * time.Microsecond}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParseWrkRefusesAFailedRun(t *testing.T) {
	for name, line := range map[string]string{
		"no totals":    "",
		"no replies":   `totals: {"requests":0}`,
		"error status": `totals: {"requests":90210,"badStatuses":1}`,
		"socket error": `totals: {"requests":90210,"socketErrors":1}`,
	} {
		if _, err := parseWrk([]byte(wrkReport + line)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
