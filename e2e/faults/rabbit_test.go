package faults

import (
	"flag"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/rabbittest"
)

var rabbitRelease = flag.String("rabbitmq", rabbittest.Debian.Name, "whose RabbitMQ to run: debian or conda-forge")

const rabbitAddress = bridgeIP + ":5672"

// startRabbit runs a broker in the test's own namespace, so that all nodes reach it through any partition.
func (s *system) startRabbit() {
	i := slices.IndexFunc(rabbittest.Releases, func(r rabbittest.Release) bool { return r.Name == *rabbitRelease })
	if i < 0 {
		s.t.Fatalf("-rabbitmq %s: there is no such release", *rabbitRelease)
	}
	s.rabbit = rabbittest.Start(s.t, rabbittest.Releases[i], "listeners.tcp.bridge = "+rabbitAddress)
}

func (s *system) rabbitURL() string {
	return strings.Replace(s.rabbit.URL(), s.rabbit.Addr, rabbitAddress, 1)
}

func (s stage) killRabbit() blow {
	s.rabbit.Kill()
	return s.withoutBroker(func() { s.rabbit.Restart(s.t) })
}

func (s stage) pauseRabbit() blow {
	s.rabbit.Freeze(s.t)
	return s.withoutBroker(func() { s.rabbit.Thaw(s.t) })
}

func (s stage) alarmRabbit() blow {
	s.rabbit.MemoryAlarm(s.t, true)
	return s.withoutBroker(func() { s.rabbit.MemoryAlarm(s.t, false) })
}

func (s stage) withoutBroker(heal func()) blow {
	return blow{serving: s.nodes, noBroker: true, lasts: 2 * time.Second, heal: heal}
}
