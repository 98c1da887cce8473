package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/internal/testenv"
)

func TestMain(m *testing.M) {
	serveAsChild()
	os.Exit(m.Run())
}

// The sizes are too small for the bounds to mean anything, so only the answers count.
func TestEveryRowGetsTheRightAnswers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the figures come from /proc")
	}
	for _, r := range table {
		t.Run(r.String(), func(t *testing.T) {
			t.Parallel()
			if r.store == onPostgres {
				testenv.Program(t, "pg_ctl", "apt-get install postgresql", "/usr/lib/postgresql/*/bin/pg_ctl")
			}
			var out strings.Builder
			_, err := r.measure(t.Context(), 100, &out)
			require.NoError(t, err)
			require.Regexp(t, `^(`+r.String()+`/\S+(\t[^\t\n]+){4}\n)+$`, out.String())
		})
	}
}

func TestFiguresPastTheirBoundsAreCounted(t *testing.T) {
	var out strings.Builder
	missed, err := row{"row", inMemory, func(b *bench) {
		b.report("high", 3, "x", atMost(2), "")
		b.report("low", 1, "x", atLeast(2), "")
		b.report("within", 2, "x", atMost(2), "")
		b.report("free", 9, "x", bound{}, "")
	}}.measure(t.Context(), 1, &out)
	require.NoError(t, err)
	require.Equal(t, 2, missed)
	require.Equal(t, 2, strings.Count(out.String(), "MISSED"))
}

func TestAWrongAnswerFailsItsRow(t *testing.T) {
	_, err := row{"row", inMemory, func(*bench) { expect(1, 2) }}.measure(t.Context(), 1, nil)
	require.ErrorContains(t, err, "got 1, want 2")
}
