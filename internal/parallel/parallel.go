// Package parallel spreads work over the cores and keeps its order.
package parallel

import (
	"iter"
	"runtime"
)

// Map yields work's result for each item, in the items' order, working a few items ahead. An error among the items is
// yielded in its turn and ends the sequence. items is read on the caller's goroutine.
func Map[In, Out any](items iter.Seq2[In, error], work func(In) Out) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		ahead := 8 * runtime.GOMAXPROCS(0)
		var queue []chan Out
		var failed error
		for item, err := range items {
			if failed = err; err != nil {
				break
			}
			done := make(chan Out, 1)
			go func() { done <- work(item) }()
			if queue = append(queue, done); len(queue) > ahead {
				if !yield(<-queue[0], nil) {
					return
				}
				queue = queue[1:]
			}
		}
		for _, done := range queue {
			if !yield(<-done, nil) {
				return
			}
		}
		if failed != nil {
			yield(*new(Out), failed)
		}
	}
}
