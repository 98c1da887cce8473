package fleetkit

import "context"

type actorKey struct{}

// WithActor names who makes the calls that use the context, such as an
// operator. The managers keep the name in the history of what they change.
func WithActor(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

// ActorOf returns the name given to [WithActor], or "".
func ActorOf(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return name
}
