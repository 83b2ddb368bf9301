// Package demo runs a sample shop twice, once behind weir and once bare, sends both the same visitors, and shows
// what it measures at each.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Options are what the command line says.
type Options struct {
	// Listen and API are weir's addresses. One that is empty is the usual one if that is free, and else any.
	Listen, API string
	Version     string
}

type demo struct {
	without, with *side
	gateway       *gateway
	sale          atomic.Bool
	figures       atomic.Pointer[[]figure]
}

func (d *demo) sides() []*side { return []*side{d.without, d.with} }

// Run runs the demo on standard input and output until ctx ends or the user quits, and leaves nothing behind.
func Run(ctx context.Context, options Options) error {
	dir, err := os.MkdirTemp("", "weir-demo-")
	if err != nil {
		return fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	defer os.RemoveAll(dir)
	log, err := os.Create(filepath.Join(dir, "weir.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	d := new(demo)
	d.figures.Store(new([]figure))
	for _, s := range []**side{&d.without, &d.with} {
		if *s, err = openSide(); err != nil {
			return err
		}
		defer (*s).close()
	}
	if d.gateway, err = startGateway(dir, d.with.shop, options); err != nil {
		return err
	}
	defer d.gateway.close()
	d.with.gateway = d.gateway.url
	panel, err := d.servePanel()
	if err != nil {
		return err
	}
	defer panel.close()

	var visitors sync.WaitGroup
	defer visitors.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	visitors.Go(func() { d.sendVisitors(ctx) })

	d.introduce(panel.url, log.Name())
	console, err := openConsole(ctx)
	if err != nil {
		return err
	}
	defer console.close()
	return d.attend(ctx, console)
}

// introduce ends with the links, so that they stay in view above the table in a terminal of 24 lines.
func (d *demo) introduce(panel, log string) {
	fmt.Printf(`# %[1]s
%[2]s
To try in another terminal:

  curl -i %[5]s/page/1
  curl -i %[5]s/price/1
  curl -i %[5]s/orders -H 'Prefer: wait=5' -d '{"sku": 1}'
  weir status -c %[1]s
  weir explain --live -c %[1]s %[5]s/price/1

Two copies of a shop get the same visitors. One is behind weir, as set up above.

  Dashboard  %[3]s
  Controls   %[4]s
  Shop       %[5]s/page/1
  Log        %[6]s

`, d.gateway.file, d.gateway.text, d.gateway.dashboard(), panel, d.gateway.url, log)
}

// attend shows the figures each second, and carries out the user's commands.
func (d *demo) attend(ctx context.Context, c *console) (err error) {
	seconds, last := time.NewTicker(time.Second), time.Now()
	defer seconds.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-seconds.C:
			if time.Since(last) < time.Second/2 { // a late tick is followed at once by the next
				continue
			}
			d.measure(time.Since(last))
			last = time.Now()
			err = c.show(d.state(), *d.figures.Load())
		case input := <-c.input:
			command := d.spell(input)
			if command == "quit" {
				return nil
			}
			answer, refusal := d.do(ctx, command)
			if refusal != nil {
				answer = refusal.Error()
			}
			err = c.answer(answer)
		}
	}
	if errors.Is(err, syscall.EPIPE) { // as after weir demo | head
		return nil
	}
	return err
}
