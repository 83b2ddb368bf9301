package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/weirtest"
)

// connect stands for client.New("127.0.0.1:8081", token), with a weir of the example's own.
func connect(configuration string) (c *client.Client, stop func()) {
	weir, err := weirtest.New(configuration)
	check(err)
	return weir.Client, weir.Close
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	c, disconnect := connect(`groups: {mail: {topics: [user.registered]}}`)
	defer disconnect()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	type User struct {
		ID    int64  `json:"id"`
		Email string `json:"email"`
	}
	_, err := c.Publish(ctx, "user.registered", User{9007199263392129, "ada@example.com"})
	check(err)

	check(client.Subscribe(ctx, c, "mail", func(_ context.Context, m client.Delivery[User]) error {
		fmt.Println("welcome", m.Body.ID, m.Body.Email)
		stop() // this message is still acked
		return nil
	}))
	// Output: welcome 9007199263392129 ada@example.com
}

func ExampleClient_Publish() {
	c, disconnect := connect(`groups: {billing: {topics: ["order.*"]}}`)
	defer disconnect()

	for range 2 {
		p, err := c.Publish(context.Background(), "order.paid", map[string]int{"order": 42},
			client.WithKey("order-42"), client.WithIdempotencyKey("payment-7"))
		fmt.Println(p.Duplicate, err)
	}
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleRetryAfter() {
	c, disconnect := connect(`groups: {sms: {topics: [code.requested]}}`)
	defer disconnect()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	_, err := c.Publish(ctx, "code.requested", "+1 555 0100")
	check(err)

	check(client.Subscribe(ctx, c, "sms", func(_ context.Context, m client.Delivery[string]) error {
		if m.Attempt == 1 {
			return client.RetryAfter(10*time.Millisecond, errors.New("the gateway is busy"))
		}
		stop()
		return client.Reject(errors.New("no such number"))
	}))

	dead, err := c.DeadLetters(context.Background(), "sms", "", 1)
	check(err)
	fmt.Println(dead.Messages[0].Attempts, dead.Messages[0].Error)
	// Output: 2 no such number
}

func ExamplePop() {
	c, disconnect := connect(`groups: {review: {topics: [comment.posted]}}`)
	defer disconnect()
	ctx := context.Background()
	_, err := c.Publish(ctx, "comment.posted", "Nice!")
	check(err)

	m, err := client.Pop[string](ctx, c, "review")
	check(err)
	check(m.Requeue(ctx, 0, nil))

	m, err = client.Pop[string](ctx, c, "review")
	check(err)
	fmt.Println(m.Body, m.Attempt, m.Ack(ctx))
	// Output: Nice! 2 <nil>
}

func ExampleCall() {
	c, disconnect := connect(`queues: {quote: {}}`)
	defer disconnect()
	ctx, stop := context.WithCancel(context.Background())
	type Order struct{ Count int }
	type Price struct{ Cents int }

	w := client.NewWorker(c)
	client.Handle(w, "quote", func(_ context.Context, job client.Task[Order]) (Price, error) {
		if job.Payload.Count < 1 {
			return Price{}, client.Reject(errors.New("the order is empty"))
		}
		return Price{250 * job.Payload.Count}, nil
	})
	var running sync.WaitGroup
	running.Go(func() { check(w.Run(ctx)) })

	fmt.Println(client.Call[Price](ctx, c, "quote", Order{4}))
	_, err := client.Call[Price](ctx, c, "quote", Order{0})
	if failed, ok := errors.AsType[*client.JobError](err); ok {
		fmt.Println(failed.Job.State, "because", failed.Job.Error)
	}

	stop()
	running.Wait()
	// Output:
	// {1000} <nil>
	// failed because the order is empty
}

func ExampleClient_Enqueue() {
	c, disconnect := connect(`queues: {reports: {}}`)
	defer disconnect()
	ctx := context.Background()

	job, err := c.Enqueue(ctx, "reports", "sales", client.WithDelay(time.Hour), client.WithPriority(7))
	check(err)
	fmt.Println(job.State)
	job, err = c.Cancel(ctx, job.ID)
	check(err)
	fmt.Println(job.State)
	// Output:
	// scheduled
	// cancelled
}

func ExampleClient_Send() {
	c, disconnect := connect(`queues: {count: {}}`)
	defer disconnect()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	id, err := c.Send(ctx, "count", []string{"a", "b", "c"})
	check(err)

	w := client.NewWorker(c)
	client.Handle(w, "count", func(ctx context.Context, job client.Task[[]string]) (int, error) {
		defer stop()
		return len(job.Payload), job.Progress(ctx, "nearly there")
	})
	check(w.Run(ctx))

	fmt.Println(client.Await[int](context.Background(), c, id))
	// Output: 3 <nil>
}
