package control

import "github.com/fleetkit/fleetkit/internal/times"

// Backoff is [times.Backoff].
type Backoff = times.Backoff
