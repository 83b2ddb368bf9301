package delivery

import (
	"context"
	"sync"
)

// A Duty is the time in which something delivers, and the goroutines that it runs meanwhile. It ends in two steps:
// first no more attempts begin, and then those under way are aborted.
type Duty struct {
	// Attempts begin while Taking lasts, and are aborted when Working ends.
	Taking, Working   context.Context
	stopTaking, abort context.CancelFunc
	goroutines        sync.WaitGroup
}

// NewDuty returns one that has begun.
func NewDuty() *Duty {
	d := new(Duty)
	d.Working, d.abort = context.WithCancel(context.Background())
	d.Taking, d.stopTaking = context.WithCancel(d.Working)
	return d
}

// Part returns a duty that ends with this one, or by itself before that.
func (d *Duty) Part() *Duty {
	part := new(Duty)
	part.Working, part.abort = context.WithCancel(d.Working)
	part.Taking, part.stopTaking = context.WithCancel(d.Taking)
	return part
}

// Go runs a goroutine, which must end once Taking has.
func (d *Duty) Go(run func()) { d.goroutines.Go(run) }

// StopTaking begins no more attempts.
func (d *Duty) StopTaking() { d.stopTaking() }

// Abort begins no more attempts, and cuts off those under way.
func (d *Duty) Abort() {
	d.stopTaking()
	d.abort()
}

// WindDown begins no more attempts, and calls wait. If ctx ends before that returns, it aborts those under way.
func (d *Duty) WindDown(ctx context.Context, wait func()) {
	d.stopTaking()
	defer context.AfterFunc(ctx, d.abort)()
	wait()
}

// End begins no more attempts, and returns when its own goroutines have ended.
func (d *Duty) End() {
	d.stopTaking()
	d.goroutines.Wait()
	d.abort() // which frees the context
}
