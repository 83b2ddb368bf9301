package main

import (
	"strings"
	"testing"
	"time"
)

const (
	h2loadReport = `TLS Protocol: TLSv1.3
Cipher: TLS_AES_128_GCM_SHA256
Application protocol: h2
requests: 2 total, 2 started, 2 done, 2 succeeded, 0 failed, 0 errored, 0 timeout
`
	h2loadLog = "1798884880332987\t200\t4423\n1798884880333666\t200\t646\n"
)

func TestParseH2loadReadsTheLog(t *testing.T) {
	got, err := parseH2load(h2loadReport, h2loadLog, "h2")
	if want := (totals{Requests: 2, P99: 4423 * time.Microsecond}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParseH2loadRefusesAnotherRun(t *testing.T) {
	for old, changed := range map[string]string{
		"v1.3": "v1.2", "128": "256", "h2": "http/1.1", "0 failed": "10 failed", "\t200\t": "\t304\t", h2loadLog: "",
	} {
		change := strings.NewReplacer(old, changed).Replace
		if _, err := parseH2load(change(h2loadReport), change(h2loadLog), "h2"); err == nil {
			t.Errorf("accepted %q in place of %q", changed, old)
		}
	}
}
