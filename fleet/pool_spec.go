package fleet

// PoolSpec declares a pool: a group whose instances serve sessions. Min, Max,
// Desired and every other size are in sessions, and types have no weights.
type PoolSpec struct {
	Spec
	Sessions
}

// Sessions holds what a [PoolSpec] adds to a [Spec].
type Sessions struct {
	// SessionsPerInstance is how many sessions an instance serves at once, up
	// to 10,000. The default is 1.
	SessionsPerInstance int `json:",omitzero"`
	// ReplaceAfter retires an instance once it has been given this many
	// sessions and they have ended: 1 gives every session a clean machine. The
	// default is never.
	ReplaceAfter int `json:",omitzero"`
	// AllowOvershoot lets replacements launch first even when that takes the
	// pool past the instances that Max needs. By default it never has more.
	AllowOvershoot bool `json:",omitzero"`
}
