package fleetkit_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/fleetkit/fleetkit"

var managers = []string{"association", "fleet", "scaling"}

// mayImport reports whether one package may import another. Both are paths
// within the module, and the root's is empty.
func mayImport(from, to string) bool {
	top := func(path string) string { first, _, _ := strings.Cut(path, "/"); return first }
	leaf := to == "" || to == "ratecontrol"
	base := leaf || to == "target" || to == "backend" || top(to) == "internal"
	switch {
	case from == "":
		return false
	case from == "ratecontrol", from == "target":
		return leaf
	case from == "backend":
		return leaf || to == "target"
	case top(from) == "backend":
		return base || top(to) == "backend"
	case slices.Contains(managers, top(from)):
		return base || top(to) == top(from)
	case from == "awsdoc":
		return base || slices.Contains(managers, to)
	case top(from) == "admin": // It has only what a host has.
		return top(to) == "admin" || leaf || to == "target" || to == "backend" || slices.Contains(managers, to)
	case top(from) == "examples": // Users copy them.
		return top(to) == "examples" || !strings.Contains(to, "internal")
	case strings.HasPrefix(from, "internal/integration"):
		return true
	default: // internal, and any new package until it is given a place
		return top(from) == "internal" && base
	}
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err, "go %v", args)
	return string(output)
}

// eachImport calls visit with every import inside the module that go list
// gives for the named fields.
func eachImport(t *testing.T, fields string, visit func(from, to string)) {
	local := func(path string) (string, bool) {
		rest, ok := strings.CutPrefix(path, module)
		return strings.TrimPrefix(rest, "/"), ok
	}
	visited := 0
	for line := range strings.Lines(goCommand(t, ".", "list", "-f", "{{.ImportPath}} "+fields, "./...")) {
		paths := strings.Fields(strings.NewReplacer("[", " ", "]", " ").Replace(line))
		from, _ := local(paths[0])
		for _, path := range paths[1:] {
			if to, ok := local(path); ok {
				visit(from, to)
				visited++
			}
		}
	}
	require.Positive(t, visited)
}

func TestImportsPointOneWay(t *testing.T) {
	eachImport(t, "{{.Imports}}", func(from, to string) {
		assert.True(t, mayImport(from, to), "%q must not import %q", from, to)
	})
}

func TestTheManagersAreTestedOnMemoryAlone(t *testing.T) {
	eachImport(t, "{{.TestImports}} {{.XTestImports}}", func(from, to string) {
		if slices.Contains(managers, from) {
			assert.True(t, mayImport(from, to) || to == "backend/memory" || to == "backend/backendtest", "the tests of %q must not import %q", from, to)
		}
	})
}

func TestTheManagersPullInNothingHeavy(t *testing.T) {
	used := goCommand(t, ".", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}",
		"./target", "./ratecontrol", "./association", "./fleet", "./scaling", "./scaling/replay", "./backend/memory")
	require.Contains(t, used, "bitset")
	for _, heavy := range []string{"aws", "pgx", "bbolt", "yaml", "plot", "opentelemetry", "prometheus", "testify"} {
		assert.NotContains(t, used, heavy)
	}
}
