package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

//go:embed peers/keys.lua
var keysScript []byte

// totals is the line that peers/keys.lua prints; wrk's own report rounds its figures.
type totals struct {
	Requests     int           `json:"requests"`
	Elapsed      time.Duration `json:"elapsed"`
	P99          time.Duration `json:"p99"`
	BadStatuses  int           `json:"badStatuses"`
	SocketErrors int           `json:"socketErrors"`
}

func runWrk(ctx context.Context, core int, s site, d time.Duration) (totals, error) {
	script := filepath.Join(s.Dir, "keys.lua")
	if err := os.WriteFile(script, keysScript, 0o600); err != nil {
		return totals{}, err
	}
	args := []string{"-t1", "-c", strconv.Itoa(connections), "-d", fmt.Sprint(d.Seconds()), "-s", script}
	if encoding := s.encoding(); encoding != "" {
		args = append(args, "-H", "Accept-Encoding: "+encoding)
	}
	args = append(args, "http://"+s.Listen+s.path, strconv.Itoa(urls))

	cmd, err := debian("wrk", "wrk").pinned(ctx, core, args...)
	if err != nil {
		return totals{}, err
	}
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return totals{}, context.Cause(ctx)
	}
	if err != nil {
		return totals{}, fmt.Errorf("wrk: %w\n%s", err, output)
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
