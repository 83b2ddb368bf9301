package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	cipher  = "TLS_AES_128_GCM_SHA256"
	streams = 8 // At once on each HTTP/2 connection.
)

func runH2load(ctx context.Context, on cores, s site, d time.Duration) (totals, error) {
	// h2load appends to its log.
	if err := errors.Join(s.write("urls", lines(s.urlCount(), s.url)), s.write("log", "")); err != nil {
		return totals{}, err
	}
	protocol, atOnce := "http/1.1", 1
	if s.H2() {
		protocol, atOnce = "h2", streams
	}
	args := []string{
		"-c", strconv.Itoa(s.clients()), "-m", strconv.Itoa(atOnce), "-D", fmt.Sprint(d.Seconds()), "-i", s.file("urls"),
		"--npn-list", protocol, "--tls13-ciphers", cipher, "--groups", "X25519", "--log-file", s.file("log"),
	}
	for name, values := range s.header(1) {
		args = append(args, "-H", name+": "+values[0])
	}
	report, err := debian("h2load", "nghttp2-client").output(ctx, on, args...)
	if err != nil {
		return totals{}, err
	}
	log, err := os.ReadFile(s.file("log"))
	if err != nil {
		return totals{}, err
	}
	t, err := parseH2load(string(report), string(log), protocol)
	t.Elapsed = d
	return t, err
}

// parseH2load refuses a run with any failure, or on other terms than were asked for.
func parseH2load(report, log, protocol string) (totals, error) {
	for _, want := range []string{
		"TLS Protocol: TLSv1.3\n", "Cipher: " + cipher + "\n", "Application protocol: " + protocol + "\n",
		" 0 failed, 0 errored, 0 timeout\n",
	} {
		if !strings.Contains(report, want) {
			return totals{}, fmt.Errorf("h2load did not report %q:\n%s", want, report)
		}
	}
	var latencies []float64
	for line := range strings.Lines(log) {
		var start, status, micros int64
		if _, err := fmt.Sscan(line, &start, &status, &micros); err != nil || status != http.StatusOK {
			return totals{}, fmt.Errorf("h2load logged %q, which is not a 200", line)
		}
		latencies = append(latencies, float64(micros))
	}
	if len(latencies) == 0 {
		return totals{}, errors.New("h2load saw no replies")
	}
	return totals{Requests: len(latencies), P99: time.Duration(p99(latencies)) * time.Microsecond}, nil
}
