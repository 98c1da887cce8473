package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/internal/testenv"
)

// Every row runs, and every side answers rightly. Nothing here is timed.
func TestRowsGiveRightAnswers(t *testing.T) {
	for _, r := range table {
		t.Run(r.name, func(t *testing.T) {
			if r.name == "durable-postgres" {
				testenv.Program(t, "pg_ctl", "apt-get install postgresql", "/usr/lib/postgresql/*/bin/pg_ctl")
			}
			if strings.HasPrefix(r.name, "ssh-") {
				testenv.Program(t, "sshd", "apt-get install openssh-server", "/usr/sbin/sshd")
				testenv.Program(t, "ansible-playbook", "apt-get install ansible-core")
			}
			_, peers, err := r.run(t.Context(), r.size/500)
			require.NoError(t, err)
			require.NotEmpty(t, peers)
		})
	}
}

func TestAWrongAnswerIsCaught(t *testing.T) {
	require.NoError(t, sameSet([]string{"b", "a"}, []string{"a", "b"}))
	require.Error(t, sameSet([]string{"a", "a"}, []string{"a", "b"}))

	w := newRollout(1)
	require.ErrorContains(t, w.check(1), "ran 0 times")
	w.runs[w.nodes[0].ID].Add(1)
	require.ErrorContains(t, w.check(0), "0 successes are stored")
}
