package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/fill"
	"github.com/weirproxy/weir/internal/push"
)

// A cacheDriver acts on what messages say has changed. It adds ids to a filter first, so that what it fetches passes.
type cacheDriver struct {
	*config.Group
	outlets Outlets
}

// An errand is what some messages call for.
type errand struct{ ids, tags, paths, refreshes []string }

func (e *errand) add(more errand) {
	e.ids = append(e.ids, more.ids...)
	e.tags = append(e.tags, more.tags...)
	e.paths = append(e.paths, more.paths...)
	e.refreshes = append(e.refreshes, more.refreshes...)
}

// namesAtOnce is within what one purge or addition takes.
const namesAtOnce = 5000

func (d cacheDriver) Deliver(ctx context.Context, attempts []attempt) []delivery.Outcome {
	outcomes := make([]delivery.Outcome, len(attempts))
	var all errand
	for i, a := range attempts {
		if e, err := d.errandFor(a.Item.values()); err != nil {
			outcomes[i] = delivery.Outcome{Verdict: delivery.Failed, Error: err.Error()}
		} else {
			all.add(e)
		}
	}
	outcome := d.run(ctx, all)
	for i := range outcomes {
		if outcomes[i].Verdict == delivery.Done {
			outcomes[i] = outcome
		}
	}
	return outcomes
}

func (d cacheDriver) errandFor(v fill.Values) (e errand, err error) {
	if d.Add != nil {
		if e.ids, err = v.Texts(d.Add.Key); err != nil {
			return e, fmt.Errorf("add.key: %w", err)
		}
	}
	for _, o := range d.Purge {
		var one errand
		if o.Path != nil {
			one.paths, err = v.Paths(*o.Path)
		} else {
			one.tags, err = v.Texts(o.Tag)
		}
		if err != nil {
			return e, fmt.Errorf("purge: %w", err)
		}
		e.add(one)
	}
	for _, path := range d.Refresh {
		paths, err := v.Paths(path)
		if err != nil {
			return e, fmt.Errorf("refresh: %w", err)
		}
		e.refreshes = append(e.refreshes, paths...)
	}
	return e, nil
}

func (d cacheDriver) run(ctx context.Context, e errand) delivery.Outcome {
	var faults []error
	each := func(names []string, do func([]string) error) {
		slices.Sort(names)
		for some := range slices.Chunk(slices.Compact(names), namesAtOnce) {
			faults = append(faults, do(some))
		}
	}
	purge := func(p client.Purge) error {
		_, err := d.outlets.Purge(p)
		return err
	}
	each(e.ids, func(ids []string) error {
		_, err := d.outlets.AddToFilter(d.Add.Filter, client.FilterChange{Add: ids})
		return err
	})
	each(e.tags, func(tags []string) error { return purge(client.Purge{Tags: tags}) })
	each(e.paths, func(paths []string) error { return purge(client.Purge{URLs: paths}) })
	// A soft purge keeps the old copy for as long as the backend fails to give a new one.
	each(slices.Clone(e.refreshes), func(paths []string) error { return purge(client.Purge{URLs: paths, Soft: true}) })
	if err := errors.Join(faults...); err != nil {
		return delivery.Outcome{Verdict: delivery.Again, Error: err.Error()}
	}
	for _, path := range e.refreshes {
		outage, err := d.outlets.Refetch(ctx, path)
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status < http.StatusInternalServerError {
			return delivery.Outcome{Verdict: delivery.Failed, Error: "refresh: " + err.Error()}
		} else if err != nil {
			return push.Failure(ctx, fmt.Errorf("refresh %s: %w", path, err), outage)
		}
	}
	return delivery.Outcome{}
}
