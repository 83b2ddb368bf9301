package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

const clusterSize = 3

// arrange starts an entrant with what its arrangement needs, all of which ends with it.
func (c contest) arrange(ctx context.Context, e entrant, at site) (*instance, error) {
	switch e.Arrangement {
	case inMemory:
		at.disk = ""
	case atOwner, forwarded:
		return c.startCluster(ctx, e, at)
	case onRabbitMQ:
		broker, err := rabbitMQ.start(ctx, c.serverCores, site{disk: at.disk})
		if err != nil {
			return nil, err
		}
		at.Broker = broker.Listen
		in, err := e.start(ctx, c.serverCores, at)
		if err != nil {
			broker.stop()
			return nil, err
		}
		in.beside = broker
		return in, nil
	}
	return e.start(ctx, c.serverCores, at)
}

// startCluster returns the node that the load goes to.
func (c contest) startCluster(ctx context.Context, e entrant, at site) (chosen *instance, err error) {
	if at.Peers, err = freeAddrs(ctx, clusterSize); err != nil {
		return nil, err
	}
	var nodes [clusterSize]*instance
	var starting errgroup.Group
	for i := range nodes {
		own := at
		own.Node = i
		starting.Go(func() (err error) {
			nodes[i], err = e.start(ctx, c.serverCores, own)
			return err
		})
	}
	if err = starting.Wait(); err == nil {
		_, err = eventually(ctx, func() (_ bool, err error) {
			chosen, err = chooseNode(ctx, nodes[:], e.Arrangement == atOwner)
			return chosen != nil, err
		})
	}
	last := chosen
	for _, node := range nodes {
		switch {
		case node == nil, node == chosen:
		case chosen == nil:
			node.stop()
		default:
			last.beside, last = node, node
		}
	}
	if chosen == nil {
		return nil, cmp.Or(err, errors.New("the cluster has not formed"))
	}
	return chosen, nil
}

// chooseNode returns nil until all nodes have their copies, and an owner.
func chooseNode(ctx context.Context, nodes []*instance, owner bool) (chosen *instance, err error) {
	for _, node := range nodes {
		var status gjson.Result
		err := node.apiPoster(ctx).do(call{path: "/v1/status", read: func(reply []byte) error {
			status = gjson.Get(string(reply), "cluster")
			return nil
		}})
		if err != nil || status.Get("owner").Str == "" || !status.Get("replicated").Bool() {
			return nil, err
		}
		if isOwner := status.Get("owner").Str == status.Get("node").Str; isOwner == owner {
			chosen = node
		}
	}
	return chosen, nil
}
