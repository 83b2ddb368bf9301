package h2

import "time"

type task interface{ run() }

// A new goroutine would first have to grow its stack, so one that is done stays for more. Each task is waited for by
// its connection, and an idle worker holds nothing and ends by itself.
var idleWorkers = make(chan task)

const workerRests = time.Second

func spawn(t task) {
	select {
	case idleWorkers <- t:
	default:
		go work(t)
	}
}

// work ends after a whole period without a task.
func work(first task) {
	first.run()
	period := time.NewTicker(workerRests)
	defer period.Stop()
	for busy := true; ; {
		select {
		case t := <-idleWorkers:
			t.run()
			busy = true
		case <-period.C:
			if !busy {
				return
			}
			busy = false
		}
	}
}
