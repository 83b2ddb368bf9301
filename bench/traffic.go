package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// traffic is the part of a setup that shapes the load on a bus.
type traffic struct {
	Publishers  int    // Each sends one message at a time. With none, a few connections keep many in flight.
	Keyed       bool   // Each message has an idempotency key.
	Concurrency int    // Of a push. With none, consumers pull.
	Rate        int    // Of an open loop, in messages a second.
	Groups      int    // One, if it is 0.
	OwnTopics   bool   // Each group has a topic, and messages go to these in turn. Otherwise all share one.
	Connections int    // They share what is in flight. One, if it is 0.
	Coalesced   bool   // RabbitMQ's client gathers its writes.
	Workers     int    // Jobs under way at once, in place of the scenario's number in flight.
	PoolSize    int    // Of River's connections to PostgreSQL.
	Arrangement string // How weir differs from one node with its defaults.
	CommitDelay int    // How long PostgreSQL waits for more commits to share a sync, in microseconds.
}

func (t traffic) labels() (l labelList) {
	l.addIf(t.Arrangement != "", t.Arrangement)
	l.addIf(t.Publishers > 0, counted(t.Publishers, "publisher"))
	l.addIf(t.Keyed, "keys")
	l.addIf(t.Concurrency > 0, fmt.Sprint(t.Concurrency, " at a time"))
	l.addIf(t.Rate > 0, fmt.Sprint(t.Rate, "/s"))
	l.addIf(t.Groups > 0, counted(t.Groups, "group"))
	l.addIf(t.OwnTopics, "a topic each")
	l.addIf(t.Connections > 0, counted(t.Connections, "connection"))
	l.addIf(t.Coalesced, "coalesced")
	l.addIf(t.Workers > 0, counted(t.Workers, "worker"))
	l.addIf(t.PoolSize > 0, fmt.Sprint("pool of ", t.PoolSize))
	l.addIf(t.CommitDelay > 0, fmt.Sprint("commit_delay ", t.CommitDelay))
	return l
}

// task leaves out what need not match for two rows to be compared: tuning, and the keys that only weir has.
func (t traffic) task() traffic {
	t.Connections, t.Coalesced, t.Keyed = 0, false, false
	t.Workers, t.PoolSize, t.CommitDelay = 0, 0, 0
	return t
}

func (t traffic) connections() int { return cmp.Or(t.Connections, 1) }

func (t traffic) groups() int { return cmp.Or(t.Groups, 1) }

func (t traffic) topics() int {
	if t.OwnTopics {
		return t.groups()
	}
	return 1
}

// copies is how many groups get each message.
func (t traffic) copies() int { return t.groups() / t.topics() }

// topic is that of a group, or of a message, by its number.
func (t traffic) topic(n int) string { return "t" + strconv.Itoa(n%t.topics()) }

func groupName(group int) string { return "g" + strconv.Itoa(group) }

// Subscriptions holds each group's topic.
func (t traffic) Subscriptions() map[string]string {
	topics := map[string]string{}
	for group := range t.groups() {
		topics[groupName(group)] = t.topic(group)
	}
	return topics
}

// loads makes a row of one server for each kind of traffic.
func loads(server string, kinds ...traffic) []row {
	rows := make([]row, len(kinds))
	for i, kind := range kinds {
		rows[i] = row{server, setup{traffic: kind}}
	}
	return rows
}

// pairsOnBus puts RabbitMQ beside weir under each kind of traffic.
func pairsOnBus(kinds ...traffic) []row {
	var rows []row
	for _, kind := range kinds {
		rows = slices.Concat(rows, loads(subject, kind), loads(busPeer, kind))
	}
	return rows
}
