package plan

import "fmt"

// EnterStandby takes members out of service, and out of reach of every removal.
// Their sessions go on. After an error the step must be undone.
func (s *Step) EnterStandby(ids []string, reason string) error {
	return s.moveAll(ids, InService, Standby, reason, "Putting instance %s in standby")
}

// ExitStandby returns members to service. Scale-in then removes whatever is too
// many. After an error the step must be undone.
func (s *Step) ExitStandby(ids []string) error {
	return s.moveAll(ids, Standby, InService, "a caller returned it from standby", "Returning instance %s to service")
}

// moveAll moves members between two states, and forgets what health checks have
// said of them. One that is there already is left as it is.
func (s *Step) moveAll(ids []string, from, to State, reason, description string) error {
	for _, id := range ids {
		m, err := s.Find(id)
		switch {
		case err != nil:
			return err
		case m.State == to:
			continue
		case m.State != from:
			return m.tooLate()
		}
		s.enter(&m, to, reason, false)
		s.beginActivity(&m, reason)
		m.HealthState = HealthState{}
		s.save(m)
		s.Note(fmt.Sprintf(description, id), reason, id)
	}
	return nil
}
