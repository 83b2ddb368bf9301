// Package soak runs one weir under mixed traffic, reloads, purges, switches and backend faults, and checks each answer.
//
// It lasts a few seconds. With a -length of 30 minutes or more, it also fails if weir's memory, goroutines,
// descriptors, disk, latency or CPU time have not levelled off.
package soak
