package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// CallTimeout limits one call to the provider.
	CallTimeout = 2 * time.Minute
	// maxSends is how often a request is sent before its tags are searched.
	maxSends = 8
	// searchDelay gives a last request time to land before that search.
	searchDelay = 30 * time.Second
	// retention is how long we watch for an instance that might yet turn up.
	retention = 7 * 24 * time.Hour
)

// Launch is one request to the provider. It is stored before it is sent, and
// only ever sent again unchanged.
type Launch struct {
	Request backend.LaunchRequest
	// Zone is the group's name for the zone.
	Zone    string `json:",omitzero"`
	Call    string `json:",omitzero"`
	Warm    bool   `json:",omitzero"`
	Trial   bool   `json:",omitzero"`
	Cause   string `json:",omitzero"`
	Created time.Time
	// RefreshGeneration is the group's when it was opened.
	RefreshGeneration int `json:"Era,omitzero"`

	// QuotaLevel is [Env.QuotaLevel] when it was last sent.
	QuotaLevel int `json:",omitzero"`
	// Sends counts the times that it may have been sent, and Throttles those
	// that the provider turned away for that reason.
	Sends     int    `json:",omitzero"`
	Throttles int    `json:",omitzero"`
	Sender    Sender `json:",omitzero"`
	// Timer ends the sender's turn or the pause before the next, and says when
	// to forget a launch that is settled.
	Timer Timer `json:",omitzero"`
	// Problem says why the outcome is still unknown.
	Problem   string `json:",omitzero"`
	Searching bool   `json:",omitzero"`

	// IDs and Got are the instances adopted so far, and their weight.
	IDs []string `json:",omitzero"`
	Got int      `json:",omitzero"`
	// Settled means that any further instance under its token is a stray.
	Settled bool `json:",omitzero"`
}

// Sender says who is sending a launch.
type Sender struct {
	Process string
	// Replica is set if the process writes a heartbeat.
	Replica string `json:",omitzero"`
	// Caller distinguishes a synchronous call from background work.
	Caller bool `json:",omitzero"`
}

func (l *Launch) outstanding() int { return max(l.Request.Capacity-l.Got, 0) }

// openLaunch stores the intent to launch, and returns its token.
func (s *Step) openLaunch(l Launch, zone Zone, market backend.Market, recipe Recipe, capacity int) string {
	r := s.Rules
	token := fmt.Sprintf("%016x%016x", s.Random.Uint64(), s.Random.Uint64())
	l.Zone, l.Created, l.RefreshGeneration = zone.Name, s.Now, s.refreshGeneration()
	l.Request = backend.LaunchRequest{
		Token: token, Zone: zone.Provider, Market: market, Strategy: r.Strategies[market],
		Capacity: capacity, Tags: maps.Clone(r.Tags),
	}
	l.Request.Tags[r.StoreTag], l.Request.Tags[r.TokenTag] = s.Store, token
	if n := uint64(len(zone.Subnets)); n > 0 {
		l.Request.Subnet = zone.Subnets[s.Random.Uint64()%n]
	}
	if market == backend.Spot {
		l.Request.MaxPrice = r.SpotMaxPrice
		if l.Request.Strategy == backend.LowestPrice {
			l.Request.SpotPools = r.SpotPools
		}
	}
	for _, c := range recipe {
		l.Request.Types = append(l.Request.Types, c.TypeChoice)
	}
	s.Launches.Put(token, l)
	return token
}

// claim records that this process is about to send a launch.
func (s *Step) claim(l Launch, caller bool) Launch {
	l.Sends++
	l.QuotaLevel = s.QuotaLevel
	l.Sender, l.Timer = Sender{s.Process, s.Replica, caller}, s.after(CallTimeout+searchDelay)
	s.Launches.Put(l.Request.Token, l)
	return l
}

// claimLaunches takes up each open launch that is due and that nobody is sending.
func (s *Step) claimLaunches(sending func(*Launch) bool) {
	for _, token := range slices.Sorted(maps.Keys(s.open)) {
		l := *s.open[token]
		// A background sender other than us has lost the group to us.
		orphaned := l.Sender != Sender{} && (!l.Sender.Caller || s.senderGone(&l))
		switch {
		case sending(&l), !l.Timer.IsZero() && !orphaned:
		case s.resendable(&l):
			s.work.Send = append(s.work.Send, s.claim(l, false))
		default:
			wait := searchDelay
			if l.Searching {
				s.work.Search = append(s.work.Search, l)
			} else {
				wait += s.Staleness
			}
			l.Searching, l.Sender, l.Timer = true, Sender{}, s.after(wait)
			s.Launches.Put(token, l)
		}
	}
}

// senderGone reports whether a launch that this process is not busy with has
// been dropped by its sender, or the sender has been given up for dead.
func (s *Step) senderGone(l *Launch) bool {
	dead := s.Replica != "" && l.Sender.Replica != "" && !slices.Contains(s.Replicas, l.Sender.Replica)
	return dead || s.Exclusive || l.Sender.Process == s.Process
}

// resendable reports whether sending the launch can still settle it safely.
func (s *Step) resendable(l *Launch) bool {
	age := s.Now.Sub(l.Created)
	forgotten := s.TokenLifetime > 0 && (age < 0 || age >= s.TokenLifetime-s.TokenLifetime/10)
	return l.Sends == 0 || !l.Searching && !forgotten && l.Sends-l.Throttles < maxSends
}

// LaunchingIn reports whether a launch in a zone has yet to be settled.
func (x *Index) LaunchingIn(zone string) bool {
	for _, l := range x.open {
		if l.Zone == zone {
			return true
		}
	}
	return false
}
