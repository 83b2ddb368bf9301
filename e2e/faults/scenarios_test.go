package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/client"
)

func TestSystemOfThreeNodes(t *testing.T) {
	scenario{
		layout: layout{nodes: 3},
		short:  []string{"kill the owner", "isolate the owner", "pause the owner", "start one alone"},
		long: []string{
			"kill another", "kill two", "kill all", "stop the owner", "kill the owner briefly", "pause another", "pause the owner briefly",
			"isolate another", "isolate the owner briefly", "drop what the owner sends", "drop what the owner gets", "cut one link", "a storm",
		},
	}.play(t)
}

func TestSystemOfFiveNodes(t *testing.T) {
	scenario{layout: layout{nodes: 5}, long: []string{"isolate two", "kill two", "pause the owner", "cut one link", "kill all", "a storm"}}.play(t)
}

func TestSystemOfOneNode(t *testing.T) {
	scenario{layout: layout{nodes: 1}, long: []string{"kill all", "stop the owner", "pause the owner briefly"}}.play(t)
}

func TestSystemOnAnExternalNATS(t *testing.T) {
	scenario{
		layout: layout{nodes: 3, servers: 3},
		long: []string{
			"kill the owner", "pause the owner", "isolate the owner", "isolate another", "start one alone",
			"kill a NATS server", "pause a NATS server", "isolate a NATS server", "kill all NATS servers", "a storm",
		},
	}.play(t)
}

func TestSystemOfOneNodeOnRabbitMQ(t *testing.T) {
	scenario{
		layout: layout{nodes: 1, rabbitMQ: true},
		short:  []string{"RabbitMQ's memory alarm", "kill RabbitMQ", "kill all"},
		long:   []string{"pause RabbitMQ", "stop the owner"},
	}.play(t)
}

func TestSystemOfThreeNodesOnRabbitMQ(t *testing.T) {
	scenario{
		layout: layout{nodes: 3, rabbitMQ: true},
		long:   []string{"kill the owner", "pause the owner", "isolate the owner", "kill all", "kill RabbitMQ", "RabbitMQ's memory alarm", "a storm"},
	}.play(t)
}

// A consumer that keeps no record takes a message away, and a page changes with a purge that is on record alone.
func TestSystemWithAPlantedLossFailsTheCheck(t *testing.T) {
	enclosed(t, func() {
		r := begin(t, layout{nodes: 1})
		node, plain := r.nodes[0], lanes[0]
		var stolen parcel
		must(t, await(func() error {
			d := r.draft(orders, "", false)
			confirmed := r.send(node, d)
			attempts, _ := r.pull(node, plain, client.MaxBatch)
			for receipt, a := range attempts {
				if confirmed && a.Serial == d.Serial && r.ask(node, plain.path()+"/ack", client.Receipts{Receipts: []string{receipt}}, nil).ok() {
					stolen = a.parcel()
					return nil
				}
			}
			return fmt.Errorf("%s gives nothing to steal", plain.Name)
		}))
		page := r.pages.next()
		cached := r.read(node, page)
		note(r.recorder, &r.Purges, purge{call: cached.call, Page: page, Version: r.pages.change(page)})

		found := groupBy(check(r.finish()), func(v violation) string { return v.rule })
		lost, stale := found["lost"], found["purged copy served"]
		if len(found) != 2 || len(lost) != 1 || !strings.HasPrefix(lost[0].detail, stolen.String()+",") ||
			slices.ContainsFunc(stale, func(v violation) bool { return !strings.HasPrefix(v.detail, fmt.Sprint("page ", page, " ")) }) || len(stale) == 0 {
			t.Fatalf("%v is lost and page %d is stale, and the checker finds %v", stolen, page, found)
		}
		t.Logf("the checker finds that %s, and that %s", lost[0].detail, stale[0].detail)
	})
}
