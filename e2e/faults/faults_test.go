package faults

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// A blow is a fault in force.
type blow struct {
	victims []*process
	// serving are the nodes that must take writes meanwhile, and minority those that must refuse them.
	serving, minority []*process
	// noBroker says that they must refuse messages, and take all other writes.
	noBroker bool
	// lasts is how long at least. A blow also lasts until those nodes have been seen to do so.
	lasts time.Duration
	heal  func()
}

// A stage is a system as a fault finds it.
type stage struct {
	*system
	dice  *rand.Rand
	owner *process
}

// other returns a node that is not the owner. Any may lead some of JetStream's streams.
func (s stage) other() *process { return pick(s.dice, except(s.nodes, s.owner)) }

func (s stage) server() *process { return pick(s.dice, s.servers) }

// strikes has each kind of fault.
var strikes = map[string]func(stage) blow{
	"kill the owner":         func(s stage) blow { return s.end(syscall.SIGKILL, s.owner) },
	"kill another":           func(s stage) blow { return s.end(syscall.SIGKILL, s.other()) },
	"kill two":               func(s stage) blow { return s.end(syscall.SIGKILL, s.owner, s.other()) },
	"kill all":               func(s stage) blow { return s.end(syscall.SIGKILL, s.processes()...) },
	"stop the owner":         func(s stage) blow { return s.end(syscall.SIGTERM, s.owner) },
	"kill the owner briefly": func(s stage) blow { return s.briefly(s.end(syscall.SIGKILL, s.owner)) },
	"start one alone":        stage.startAlone,

	"pause the owner":         func(s stage) blow { return s.pause(s.owner) },
	"pause another":           func(s stage) blow { return s.pause(s.other()) },
	"pause the owner briefly": func(s stage) blow { return s.briefly(s.pause(s.owner)) },

	"isolate the owner":         func(s stage) blow { return s.isolate(both, s.owner) },
	"isolate another":           func(s stage) blow { return s.isolate(both, s.other()) },
	"isolate two":               func(s stage) blow { return s.isolate(both, s.owner, s.other()) },
	"isolate the owner briefly": func(s stage) blow { return s.briefly(s.isolate(both, s.owner)) },
	"drop what the owner sends": func(s stage) blow { return s.isolate(outward, s.owner) },
	"drop what the owner gets":  func(s stage) blow { return s.isolate(inward, s.owner) },
	"cut one link":              stage.cutOneLink,

	"a storm": stage.storm,

	"kill a NATS server":    func(s stage) blow { return s.end(syscall.SIGKILL, s.server()) },
	"kill all NATS servers": func(s stage) blow { return s.end(syscall.SIGKILL, s.servers...) },
	"pause a NATS server":   func(s stage) blow { return s.pause(s.server()) },
	"isolate a NATS server": func(s stage) blow { return s.isolate(both, s.server()) },

	"kill RabbitMQ":           stage.killRabbit,
	"pause RabbitMQ":          stage.pauseRabbit,
	"RabbitMQ's memory alarm": stage.alarmRabbit,
}

// without returns the blow of losing some processes.
func (s stage) without(victims []*process, heal func()) blow {
	b, voters := blow{victims: victims, lasts: time.Second, heal: heal}, s.nodes
	if len(s.servers) > 0 {
		voters = s.servers
	}
	if 2*len(except(voters, victims...)) > len(voters) {
		b.serving = except(s.nodes, victims...)
	} else {
		b.minority = except(s.nodes, victims...)
	}
	return b
}

func (s stage) end(signal syscall.Signal, victims ...*process) blow {
	stop(signal, victims...)
	return s.without(victims, func() { start(victims...) })
}

// startAlone has a node start with no quorum.
func (s stage) startAlone() blow {
	stop(syscall.SIGKILL, s.processes()...)
	first := pick(s.dice, s.nodes)
	start(first)
	rest := except(s.processes(), first)
	return s.without(rest, func() { start(rest...) })
}

func (s stage) pause(victim *process) blow {
	victim.signal(syscall.SIGSTOP)
	return s.without([]*process{victim}, victim.resume)
}

// briefly heals a blow at any time, such as in the midst of an election or a change of owner.
func (s stage) briefly(b blow) blow {
	b.serving, b.minority, b.lasts = nil, nil, upTo(s.dice, 6*time.Second)
	return b
}

func outward(victim, other host) []link { return []link{{victim, other}} }
func inward(victim, other host) []link  { return []link{{other, victim}} }
func both(victim, other host) []link    { return []link{{victim, other}, {other, victim}} }

// isolate cuts the links between the victims and all others, in some directions.
func (s stage) isolate(directions func(victim, other host) []link, victims ...*process) blow {
	var links []link
	for _, victim := range victims {
		for _, other := range except(s.processes(), victims...) {
			links = append(links, directions(victim.host, other.host)...)
		}
	}
	s.network.cut(links...)
	b := s.without(victims, func() { s.network.cut() })
	b.minority = append(b.minority, filter(victims, func(p *process) bool { return slices.Contains(s.nodes, p) })...)
	return b
}

// cutOneLink parts the owner from one other node, while the rest see both. Each of the two is still in a majority,
// though it may not reach that majority's leader, so it may take writes or refuse them.
func (s stage) cutOneLink() blow {
	ends := []*process{s.owner, s.other()}
	s.network.cut(both(ends[0].host, ends[1].host)...)
	return blow{victims: ends, serving: except(s.nodes, ends...), lasts: 10 * time.Second, heal: func() { s.network.cut() }}
}

// storm strikes at random, two processes at a time, and gives none the time to recover.
func (s stage) storm() blow {
	last := blow{heal: func() {}}
	for range 12 {
		var next blow
		victim := pick(s.dice, except(s.processes(), last.victims...))
		switch s.dice.IntN(4) {
		case 0:
			next = s.pause(victim)
		case 1:
			next = s.isolate(pick(s.dice, []func(_, _ host) []link{both, inward, outward}), victim)
		default:
			next = s.end(syscall.SIGKILL, victim)
		}
		time.Sleep(upTo(s.dice, time.Second))
		last.heal()
		last = next
		time.Sleep(upTo(s.dice, 4*time.Second))
	}
	return blow{heal: last.heal}
}
