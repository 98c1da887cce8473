package plan

import "time"

// markExpired marks the members that have reached the maximum lifetime.
func (s *Step) markExpired() {
	for at := s.nextExpiry(); !at.IsZero() && !at.After(s.Now); at = s.nextExpiry() {
		s.edit(s.first(unexpired, "").ID, func(m *Member) { m.Expired = true })
	}
}

func (x *Index) nextExpiry() time.Time {
	m := x.first(unexpired, "")
	if m == nil || x.Rules.MaxLifetime == 0 {
		return time.Time{}
	}
	return m.Launched.Add(x.Rules.MaxLifetime)
}

// lifetimeBatch is one instance, or a tenth of the group once it falls behind.
func (s *Step) lifetimeBatch() int {
	behind := s.Rules.MaxLifetime + min(s.Rules.MaxLifetime/24, time.Hour)
	for _, kind := range []setKind{dueIdle, dueBusy} {
		if m := s.firstDue(kind, forLifetime); m != nil && s.Now.Sub(m.Launched) > behind {
			return tenth(s.Head.Desired)
		}
	}
	return 1
}
