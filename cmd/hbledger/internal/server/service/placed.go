package service

import "context"

type placedKey struct{}

// WhenPlaced returns a context under which [Service.Submit] calls placed, on the caller's goroutine, once the message
// has its place in the stream and before it waits for the receipts.
func WhenPlaced(ctx context.Context, placed func()) context.Context {
	return context.WithValue(ctx, placedKey{}, placed)
}

func notePlaced(ctx context.Context) {
	if placed, ok := ctx.Value(placedKey{}).(func()); ok {
		placed()
	}
}
