package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
)

func (tr *traffic) startConsumers() {
	for _, node := range tr.nodes {
		for _, l := range filter(lanes, func(l lane) bool { return !l.Pushed }) {
			tr.others.repeat(20*time.Millisecond, func(dice *rand.Rand) { tr.consume(dice, node, l) })
		}
	}
	seen := map[string]int{}
	tr.others.repeat(300*time.Millisecond, func(dice *rand.Rand) {
		records, _, _ := tr.list(tr.roam(dice, tr.nodes), url.Values{"state": {"succeeded"}, "limit": {"30"}})
		for _, r := range records {
			if result, ok := seen[r.ID]; !ok || result != r.Result {
				seen[r.ID] = r.Result
				note(tr.recorder, &tr.Finishes, r)
			}
		}
	})
}

// pull returns attempts by their receipts.
func (tr *traffic) pull(node *process, l lane, most int) (map[string]attempt, call) {
	var reply struct {
		Messages []client.MessageAttempt
		Jobs     []client.JobAttempt
	}
	c, attempts := tr.ask(node, l.path()+"/pull", client.Pull{Max: most, Wait: "300ms"}, &reply), map[string]attempt{}
	for _, m := range reply.Messages {
		attempts[m.Receipt] = attempt{Number: int(tr.attempts.Add(1)), Lane: l.Name, Serial: numberIn(m.Body), ID: m.ID, Published: m.Published, Given: c}
	}
	for _, j := range reply.Jobs {
		attempts[j.Receipt] = attempt{Number: int(tr.attempts.Add(1)), Lane: l.Name, Serial: numberIn(j.Payload), ID: j.ID, Given: c}
	}
	return attempts, c
}

// consume pulls from one node and settles on another. It fails some of its work, and lets a few leases run out.
func (tr *traffic) consume(dice *rand.Rand, node *process, l lane) {
	attempts, c := tr.pull(node, l, 1+dice.IntN(20))
	if !c.ok() {
		tr.others.rest(dice, 100*time.Millisecond)
	}
	if len(attempts) == 0 {
		return
	}
	time.Sleep(upTo(dice, 30*time.Millisecond))
	if len(tr.nodes) > 1 {
		node = tr.roam(dice, except(tr.nodes, node))
	}
	switch n := dice.IntN(200); {
	case n > 10 || tr.gentle.Load():
		tr.others.running.Go(func() { tr.settle(node, l, ack, attempts) })
	case n > 0:
		tr.others.running.Go(func() { tr.settle(node, l, nack, attempts) })
	default:
		for _, a := range attempts {
			note(tr.recorder, &tr.Attempts, a)
		}
	}
}

func (tr *traffic) settle(node *process, l lane, verdict string, attempts map[string]attempt) {
	body := client.JobAck{Results: map[string]json.RawMessage{}}
	for receipt, a := range attempts {
		body.Receipts.Receipts = append(body.Receipts.Receipts, receipt)
		if l.IsQueue && verdict == ack {
			body.Results[receipt] = fmt.Appendf(nil, `{"status": 200, "body": {"n": %d}}`, a.Number)
		}
	}
	var refusal client.Error
	c := tr.ask(node, l.path()+"/"+verdict, body, &refusal)
	for receipt, a := range attempts {
		a.Verdict, a.Settled = verdict, c
		if c.Status == http.StatusConflict && !slices.Contains(refusal.Stale, receipt) {
			a.Settled.Status, a.Settled.Error = http.StatusOK, "" // the others take effect
		}
		note(tr.recorder, &tr.Attempts, a)
	}
}

// list returns a page of jobs, and the cursor of the next.
func (tr *traffic) list(node *process, query url.Values) (records []record, cursor string, c call) {
	var reply client.Jobs
	c = tr.ask(node, "/v1/jobs?"+query.Encode(), nil, &reply)
	for _, j := range reply.Jobs {
		records = append(records, record{c, j.ID, j.Queue, string(j.State), j.Created, numberIn(j.Result)})
	}
	return records, reply.Cursor, c
}

func (tr *traffic) startBackend() {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /write/{lane}", tr.takePush)
	mux.HandleFunc("GET /page/{page}", tr.pages.serve)
	listener, err := net.Listen("tcp", bridgeIP+originPort)
	must(tr.t, err)
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	tr.t.Cleanup(func() { server.Close() })
}

func (tr *traffic) takePush(w http.ResponseWriter, req *http.Request) {
	arrived := tr.now()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	sender := tr.nodes[slices.IndexFunc(tr.nodes, func(p *process) bool { return strings.HasPrefix(req.RemoteAddr, p.ip+":") })]
	a := attempt{
		Number: int(tr.attempts.Add(1)), Lane: req.PathValue("lane"), Serial: numberIn(body), ID: req.Header.Get("Idempotency-Key"),
		Given: call{span: span{arrived, arrived}, Node: sender.name}, Verdict: ack,
	}
	dice := tr.dice()
	time.Sleep(upTo(dice, 30*time.Millisecond))
	w.Header().Set("Content-Type", "application/json")
	if dice.IntN(30) == 0 && !tr.gentle.Load() {
		a.Verdict = nack
		w.WriteHeader(http.StatusInternalServerError)
	}
	a.Settled = call{span: span{tr.now(), tr.now()}, Node: sender.name}
	note(tr.recorder, &tr.Attempts, a)
	_ = json.NewEncoder(w).Encode(number{N: a.Number})
}
