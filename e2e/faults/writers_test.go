package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
)

func (tr *traffic) startWriters() {
	// The load is the same for any number of nodes.
	share := time.Duration(len(tr.nodes))
	for _, node := range tr.nodes {
		tr.writers.launch(share*60*time.Millisecond, func(dice *rand.Rand) { tr.writeLoose(dice, node, orders) })
		tr.writers.launch(share*80*time.Millisecond, func(dice *rand.Rand) { tr.writeLoose(dice, node, pick(dice, []string{"worked", "called"})) })
		tr.writers.launch(share*80*time.Millisecond, func(dice *rand.Rand) { tr.purgeSome(dice, node) })
	}
	for i, inlet := range []string{orders, orders, orders, "worked", "called"} {
		tr.writers.repeat(time.Second, func(dice *rand.Rand) { tr.writeKeyed(dice, inlet, fmt.Sprint("key-", i)) })
	}
	tr.writers.launch(1500*time.Millisecond, func(dice *rand.Rand) { tr.writeBurst(tr.roam(dice, tr.nodes)) })
}

// A draft is a write before it is tried. It keeps to a route or to the API, whose idempotency keys are apart.
type draft struct {
	write
	byRoute bool
}

func (tr *traffic) draft(inlet, key string, byRoute bool) draft {
	return draft{write{Inlet: inlet, Key: key, Serial: int(tr.serials.Add(1))}, byRoute}
}

func (d draft) body() json.RawMessage {
	text, _ := json.Marshal(number{N: d.Serial})
	return text
}

// writeLoose writes without a key. It may give up, and now and then repeats what is confirmed.
func (tr *traffic) writeLoose(dice *rand.Rand, node *process, inlet string) {
	d := tr.draft(inlet, "", dice.IntN(3) == 0)
	for range 3 {
		if tr.send(node, d) && dice.IntN(10) > 0 || !tr.writers.rest(dice, 2*time.Second) {
			return
		}
		node = tr.roam(dice, tr.nodes)
	}
}

// writeKeyed writes a few in a row, so that they wait in line.
func (tr *traffic) writeKeyed(dice *rand.Rand, inlet, key string) {
	for range 5 {
		d := tr.draft(inlet, key, inlet == orders && dice.IntN(3) == 0)
		for !tr.sendHastily(tr.roam(dice, tr.nodes), d) {
			if !tr.writers.rest(dice, 100*time.Millisecond) {
				return
			}
		}
	}
}

// sendHastily does not wait for a slow try, which may then land after the next try, or the key's next write.
func (tr *traffic) sendHastily(node *process, d draft) bool {
	confirmed := make(chan bool, 1)
	tr.writers.running.Go(func() { confirmed <- tr.send(node, d) })
	select {
	case ok := <-confirmed:
		return ok
	case <-time.After(time.Second):
		return false
	}
}

// send reports whether a write is confirmed.
func (tr *traffic) send(node *process, d draft) bool {
	path, body, once := "/v1/topics/"+d.Inlet, any(d.body()), strconv.Itoa(d.Serial)
	headers := []string{"Idempotency-Key", once, "Weir-Key", d.Key}
	if d.byRoute {
		path = "/write/" + d.Inlet
	} else if tr.Terms.isQueue(d.Inlet) {
		path, body, headers = "/v1/jobs", client.NewJob{Queue: d.Inlet, Payload: d.body(), Key: d.Key, IdempotencyKey: once}, nil
	}
	var stored client.Published
	d.call = tr.ask(node, path, body, &stored, headers...)
	d.ID, d.Duplicate = stored.ID, stored.Duplicate
	note(tr.recorder, &tr.Writes, d.write)
	if d.ok() {
		tr.confirmed.Store(node, d.Ended)
	}
	return d.ok()
}

// writeBurst publishes a batch with no idempotency keys, which is more than a rate or a concurrency lets through at once.
func (tr *traffic) writeBurst(node *process) {
	var batch client.Batch
	drafts := make([]draft, 12)
	for i := range drafts {
		drafts[i] = tr.draft(bursts, "", false)
		batch.Messages = append(batch.Messages, client.Publication{Topic: bursts, Body: drafts[i].body()})
	}
	var reply client.BatchResults
	c := tr.ask(node, "/v1/messages", batch, &reply)
	if c.ok() && len(reply.Results) != len(drafts) {
		tr.surprise("%s has answered a batch of %d with %d results", node.name, len(drafts), len(reply.Results))
		return
	}
	for i, d := range drafts {
		d.call = c
		if c.ok() {
			if d.ID = reply.Results[i].ID; d.ID == "" {
				d.Status, d.Error = reply.Results[i].Status, reply.Results[i].Error
			}
		}
		note(tr.recorder, &tr.Writes, d.write)
	}
}
