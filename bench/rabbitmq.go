package main

import (
	"context"
	"fmt"
	"net"
)

const busPeer, rabbitNode = "rabbitmq", "bench@localhost"

func fromRabbitMQ(name string) program {
	return program{name: name, remedy: "put RabbitMQ 4 on the PATH (conda-forge has rabbitmq-server)"}
}

var rabbitMQ = server{
	name:      busPeer,
	byRowOnly: true,
	program:   fromRabbitMQ("rabbitmq-server"),
	version:   rabbitVersion,
	config:    "rabbitmq.conf",
	// With a name from the start, RabbitMQ skips a trial of its distribution port, for which it listens everywhere.
	args: func(site) []string { return []string{"-sname", rabbitNode} },
	env:  rabbitEnv,
	dial: dialRabbit,
	// Left to itself, Erlang starts an epmd that listens everywhere and never ends.
	companion: &server{name: "epmd", program: fromRabbitMQ("epmd"), args: epmdArgs},
}

// rabbitVersion asks a running node, since even `rabbitmqctl version` leaves an epmd behind.
func rabbitVersion(ctx context.Context, s server) (string, error) {
	on, _, err := twoCores()
	if err != nil {
		return "", err
	}
	in, err := s.start(ctx, on, site{})
	if err != nil {
		return "", err
	}
	defer in.stop()
	conn, err := connectAMQP(ctx, in.site)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return fmt.Sprint(conn.Properties["version"]), nil
}

func epmdArgs(s site) []string {
	host, port, _ := net.SplitHostPort(s.Listen)
	return []string{"-address", host, "-port", port}
}

// rabbitEnv keeps the node to its folder and to loopback, apart from any other RabbitMQ on the machine.
func rabbitEnv(s site) []string {
	epmdHost, epmdPort, _ := net.SplitHostPort(s.companion)
	_, distributionPort, _ := net.SplitHostPort(s.API)
	return []string{
		"HOME=" + s.Dir, // For Erlang's cookie.
		"RABBITMQ_NODENAME=" + rabbitNode,
		"RABBITMQ_CONFIG_FILE=" + s.configPath(),
		"RABBITMQ_CONF_ENV_FILE=" + s.file("none"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + s.file("none.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.file("plugins"),
		"RABBITMQ_MNESIA_BASE=" + s.dataDir(),
		"RABBITMQ_LOG_BASE=" + s.Dir,
		"RABBITMQ_DIST_PORT=" + distributionPort,
		"ERL_CRASH_DUMP=" + s.file("crash"),
		"ERL_EPMD_ADDRESS=" + epmdHost,
		"ERL_EPMD_PORT=" + epmdPort,
		// Unlike the configuration, these also reach any node that RabbitMQ runs as it starts.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
}
