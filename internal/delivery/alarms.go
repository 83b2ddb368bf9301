package delivery

import (
	"container/heap"
	"time"
)

// alarms are the tasks whose lease or wait will end, the soonest first.
type alarms[T any] []*Task[T]

func (a *alarms[T]) set(t *Task[T], at time.Time) {
	t.alarm = at
	if t.place > 0 {
		heap.Fix(a, t.place-1)
	} else {
		heap.Push(a, t)
	}
}

func (a *alarms[T]) cancel(t *Task[T]) {
	if t.place > 0 {
		heap.Remove(a, t.place-1)
	}
}

// rung removes and returns a task whose time has come, or nil.
func (a *alarms[T]) rung(now time.Time) *Task[T] {
	if len(*a) == 0 || (*a)[0].alarm.After(now) {
		return nil
	}
	return heap.Pop(a).(*Task[T])
}

func (a alarms[T]) Len() int { return len(a) }

// Less keeps tasks that were leased together in their order.
func (a alarms[T]) Less(i, j int) bool {
	order := a[i].alarm.Compare(a[j].alarm)
	return order < 0 || order == 0 && a[i].lease < a[j].lease
}

func (a alarms[T]) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].place, a[j].place = i+1, j+1
}

func (a *alarms[T]) Push(task any) {
	*a = append(*a, task.(*Task[T]))
	task.(*Task[T]).place = len(*a)
}

func (a *alarms[T]) Pop() any {
	last := len(*a) - 1
	t := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	t.place = 0
	return t
}
