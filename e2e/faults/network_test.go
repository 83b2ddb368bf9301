package faults

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// bridgeIP is the test's own address. No partition cuts a host off from it.
const bridgeIP = "10.9.0.254"

// A network is a bridge in the test's namespace, with a namespace for each host.
type network struct {
	t     *testing.T
	hosts int
}

// A host is a network namespace.
type host struct{ name, ip string }

// A link is the way from one host to another.
type link struct{ from, to host }

func newNetwork(t *testing.T) *network {
	n := &network{t: t}
	n.ip("link set lo up")
	n.ip("link add name bridge0 up type bridge")
	n.ip("address add " + bridgeIP + "/24 dev bridge0")
	n.run("nft", "add table bridge faults; add chain bridge faults cuts { type filter hook forward priority 0; }")
	return n
}

func (n *network) addHost(name string) host {
	n.hosts++
	h := host{name, fmt.Sprint("10.9.0.", n.hosts)}
	n.ip("netns add " + name)
	n.ip(fmt.Sprintf("link add name to-%s up master bridge0 type veth peer name eth0 netns %[1]s", name))
	for _, command := range []string{"link set lo up", "link set eth0 up", "address add " + h.ip + "/24 dev eth0"} {
		n.ip("-netns " + name + " " + command)
	}
	return h
}

// command returns one that runs a program on the host, as the same process.
func (h host) command(args ...string) *exec.Cmd {
	return exec.Command(locate("ip"), append([]string{"netns", "exec", h.name}, args...)...)
}

// cut silently drops the packets on these links from one instant on, and on no others.
func (n *network) cut(links ...link) {
	script := "flush chain bridge faults cuts"
	for _, l := range links {
		script += fmt.Sprintf("; add rule bridge faults cuts ip saddr %s ip daddr %s drop", l.from.ip, l.to.ip)
	}
	n.run("nft", script)
}

func (n *network) ip(command string) { n.run("ip", strings.Fields(command)...) }

func (n *network) run(program string, args ...string) {
	if output, err := exec.Command(locate(program), args...).CombinedOutput(); err != nil {
		n.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}
