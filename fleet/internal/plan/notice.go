package plan

import "time"

// noticeLingers is how long a member must outlive its interruption notice before
// that counts as withdrawn. A notice also ends when the provider acts on it, and
// a listing may go on showing the instance as running.
const noticeLingers = 3 * time.Minute

// noticeIsNews reports whether a survey that has a notice for a member, or has
// none, would change it.
func (s *Step) noticeIsNews(m *Member, stands bool) bool {
	if stands {
		return !m.Noticed || !m.Withdrawn.IsZero()
	}
	return m.Noticed && (m.Withdrawn.IsZero() || s.outlivedNotice(m))
}

func (s *Step) outlivedNotice(m *Member) bool {
	return s.Now.Sub(m.Withdrawn) >= noticeLingers+s.Staleness
}

func (s *Step) noteWithdrawn(m *Member) {
	if m.Withdrawn.IsZero() {
		m.Withdrawn = s.Now
	} else if s.outlivedNotice(m) {
		m.Noticed, m.Withdrawn = false, time.Time{}
	}
}
