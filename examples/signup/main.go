// Signup has three services act on each sign-up, each at its own pace.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/client"
)

type user struct {
	Email string `json:"email"`
	Phone string `json:"phone,omitempty"`
}

// services stand for the systems that do the work.
type services struct {
	mail, sms, recommend func(to string) error
}

func (s services) run(ctx context.Context, c *client.Client) error {
	all, ctx := errgroup.WithContext(ctx)
	for group, act := range map[string]func(user) error{
		"mail":            func(u user) error { return s.mail(u.Email) },
		"sms":             func(u user) error { return s.sms(u.Phone) },
		"recommendations": func(u user) error { return s.recommend(u.Email) },
	} {
		all.Go(func() error {
			return client.Subscribe(ctx, c, group, func(_ context.Context, m client.Delivery[user]) error { return act(m.Body) })
		})
	}
	return all.Wait()
}

func pretend(what string, takes time.Duration) func(string) error {
	return func(to string) error {
		time.Sleep(takes)
		log.Println(what, to)
		return nil
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	s := services{pretend("mailed", 0), pretend("texted", 2*time.Second), pretend("made recommendations for", 0)}
	err := s.run(ctx, client.New(os.Getenv("WEIR_API"), os.Getenv("WEIR_TOKEN")))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
