package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

//go:embed peers/keys.lua
var keysScript string

// totals is the line that peers/keys.lua prints; wrk's own report rounds its figures.
type totals struct {
	Requests     int           `json:"requests"`
	Elapsed      time.Duration `json:"elapsed"`
	P99          time.Duration `json:"p99"`
	BadStatuses  int           `json:"badStatuses"`
	SocketErrors int           `json:"socketErrors"`
}

func runWrk(ctx context.Context, on cores, s site, d time.Duration) (totals, error) {
	var requests strings.Builder
	for id := 1; id <= s.urlCount(); id++ {
		fmt.Fprintf(&requests, "GET %s HTTP/1.1\r\nHost: %s\r\n", s.target(id), s.Listen)
		_ = s.header(id).Write(&requests)
		requests.WriteString("\r\n")
	}
	if err := errors.Join(s.write("keys.lua", keysScript), s.write("requests", requests.String())); err != nil {
		return totals{}, err
	}
	first := s.firstKey
	if s.Missing && s.Keys == 0 {
		first = int(time.Now().UnixMicro() % 1e13) // Faster than any server, so no id comes twice.
	}
	output, err := debian("wrk", "wrk").output(ctx, on, "-t1", "-c", strconv.Itoa(s.clients()), "--timeout", "30",
		"-d", fmt.Sprint(d.Seconds()), "-s", s.file("keys.lua"), s.rootURL(), s.file("requests"), strconv.Itoa(s.Keys), strconv.Itoa(first))
	if err != nil {
		return totals{}, err
	}
	return parseWrk(output)
}

// parseWrk refuses a run with any failure, because failing is cheaper than answering.
func parseWrk(output []byte) (totals, error) {
	var t totals
	_, line, _ := bytes.Cut(output, []byte("totals: "))
	if err := json.Unmarshal(line, &t); err != nil {
		return t, fmt.Errorf("wrk printed no totals: %w\n%s", err, output)
	}
	if t.Requests == 0 || t.BadStatuses > 0 || t.SocketErrors > 0 {
		return t, fmt.Errorf("wrk saw %d replies, %d error statuses and %d socket errors", t.Requests, t.BadStatuses, t.SocketErrors)
	}
	return t, nil
}
