package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/stream"
)

const faultSyncConfig = `
routes: {signup: {match: POST /signups, publish: t.0}}
queues: {q: {}}
groups:
  all: {topics: ["t.*"]}
  exact: {topics: [exact], qos: 2}
`

// Killing a process leaves its writes with the kernel, so only a trace shows what a loss of power would keep.
func TestFaultsNoConfirmPrecedesItsFsync(t *testing.T) {
	if _, err := exec.LookPath("strace"); err != nil && os.Getenv("CI") == "" {
		t.Skip("strace is not installed")
	}
	const audiences = 8
	config := faultSyncConfig
	for i := range audiences {
		config += fmt.Sprintf("  g%d: {topics: [t.%d]}\n", i, i)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &faultWitness{faultRig: newFaultRig(t, filepath.Join(dir, "data"), config)}
	s.wrapper = slices.Concat(faultStrace, []string{"-o", filepath.Join(dir, "trace")})
	s.start()

	for range 5 { // first, so that the journal is emptied and begins a new file
		s.single("a message for QoS 2", "/v1/topics/exact", 0)
		s.ackOne()
	}
	s.await("the journal is empty", func() bool { return s.bus().Bytes == 0 })
	for range 5 {
		s.single("a single", "/v1/topics/t.0", 0)
		s.single("a single with a key", "/v1/topics/t.0", 0, "Idempotency-Key", rand.Text())
		s.single("a delayed single", "/v1/topics/t.0", 0, "Weir-Delay", "1h")
		s.single("the publish route", "/signups", 0)
		s.batch("a batch", 20, 1, "", 0)
		s.batch("a batch for a few audiences", 20, 3, "", 0)
		s.batch("an atomic batch", 24, audiences, "", 0)
		s.batch("a delayed batch", 20, 1, "1h", 0)
		s.job()
	}
	var publishers sync.WaitGroup
	for i := range 16 {
		publishers.Go(func() {
			for range 10 {
				s.single("a concurrent single", fmt.Sprint("/v1/topics/t.", i%audiences), 0)
			}
		})
	}
	publishers.Wait()
	for range 10 { // which fill one file, and go on in the next
		s.single("a large single", "/v1/topics/t.0", 1_000_000)
		s.batch("a large atomic batch", 10, 1, "1h", 100_000)
	}
	must(t, s.last.stop())

	trace := readFaultTrace(t, filepath.Join(dir, "trace"))
	faults := map[string]bool{}
	for _, claim := range s.claims {
		if err := trace.check(claim); err != nil && !faults[err.Error()] {
			faults[err.Error()] = true
			t.Error(err)
		}
	}
	for _, part := range []string{"WEIR_messages/batches/", "WEIR_later/batches/", "WEIR_later/msgs/2.blk", "WEIR_messages/msgs/3.blk"} {
		if !slices.ContainsFunc(trace, func(c faultCall) bool { return c.name == "write" && strings.Contains(c.path, part) }) {
			t.Errorf("nothing was written to %s, so the trace shows less than it should", part)
		}
	}
	t.Logf("%d claims checked against %d system calls", len(s.claims), len(trace))
	t.Run("the check can fail", func(t *testing.T) { spoilFaultTrace(t, trace, s.claims[0]) })
}

func spoilFaultTrace(t *testing.T, trace faultTrace, claim faultClaim) {
	_, answer := trace.exchange(claim.marker)
	for want, isLate := range map[string]func(faultCall) bool{
		"it was written": func(c faultCall) bool { return c.name == "write" && strings.HasSuffix(c.path, ".blk") },
		"of the file":    func(c faultCall) bool { return c.name == "sync" && strings.HasSuffix(c.path, ".blk") },
		"of the folder":  func(c faultCall) bool { return c.name == "sync" && strings.HasSuffix(c.path, "/msgs") },
	} {
		spoilt := slices.Clone(trace)
		for i, c := range spoilt {
			if isLate(c) {
				spoilt[i].ended = max(c.ended, answer.began+1)
			}
		}
		if err := spoilt.check(claim); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

// A faultWitness notes what each confirm that it gets vouches for.
type faultWitness struct {
	*faultRig
	mu     sync.Mutex
	claims []faultClaim
}

func (s *faultWitness) claim(what, marker, stored string, reply faultReply) {
	if !reply.ok() || matches(`"error":"[^"]`, string(reply.body)) {
		s.t.Errorf("%s: %v", what, reply)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims = append(s.claims, faultClaim{what, marker, []byte(stored)})
}

func (s *faultWitness) single(what, path string, padding int, headers ...string) {
	marker := rand.Text()
	s.claim(what, marker, marker, s.post(path, []byte(marker+strings.Repeat("x", padding)), headers...))
}

// batch claims only the first of large messages, since the trace has only the beginning of each write.
func (s *faultWitness) batch(what string, size, audiences int, delay string, padding int) {
	var batch client.Batch
	markers := make([]string, size)
	for i := range markers {
		markers[i] = rand.Text()
		body, _ := json.Marshal(markers[i] + strings.Repeat("x", padding))
		batch.Messages = append(batch.Messages, client.Publication{Topic: fmt.Sprint("t.", i%audiences), Body: body, Delay: client.Duration(delay)})
	}
	reply := s.post("/v1/messages", batch)
	if padding > 0 {
		markers = markers[:1]
	}
	for _, marker := range markers {
		s.claim(what, marker, marker, reply)
	}
}

func (s *faultWitness) ackOne() {
	messages, reply := s.pull("exact", 1)
	if len(messages) != 1 {
		s.t.Fatalf("pull: %v", reply)
	}
	m := messages[0]
	reply = s.post("/v1/groups/exact/ack", client.Receipts{Receipts: []string{m.Receipt}})
	hash := dedupe.HashOf("exact", m.ID)
	s.claim("the id of an ack with QoS 2", m.Receipt, string(hash[:]), reply)
	s.claim("the position after an ack with QoS 2", m.Receipt, "positions.group."+stream.Word("exact"), reply)
}

// job adds one, and acks it with a result.
func (s *faultWitness) job() {
	payload, result := rand.Text(), rand.Text()
	s.claim("a job", payload, payload, s.post("/v1/jobs", client.NewJob{Queue: "q", Payload: []byte(`"` + payload + `"`)}))
	var got client.JobAttempts
	if reply := s.post("/v1/queues/q/pull", client.Pull{Max: 1}); json.Unmarshal(reply.body, &got) != nil || len(got.Jobs) != 1 {
		s.t.Fatalf("pull: %v", reply)
	}
	s.claim("a job's ack", result, result, s.post("/v1/queues/q/ack", []byte(`{"results": {"`+got.Jobs[0].Receipt+`": "`+result+`"}}`)))
}
