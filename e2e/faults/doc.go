// Package faults tests several weir processes from outside, while they are killed, paused, partitioned and healed.
//
// A test runs itself again in namespaces of its own, where each process has a host on a bridge. Traffic goes to
// all nodes and records a history, a scenario strikes faults meanwhile, and a checker then judges the history.
// It needs Linux, root, iproute2 and nftables.
//
// The short form checks correctness alone. With -long there are more faults, and speeds are held to their limits.
package faults
