package fleetkit_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// corePath matches the packages that decide, and those that they share.
	corePath = regexp.MustCompile(`^((association|fleet)/internal/plan|scaling/internal/[^/]+|internal/(demand|times|check))/[^/]+$`)
	// impureImport matches what would let a core block, share memory or do I/O.
	impureImport = regexp.MustCompile(`^(sync|context|os|net|log|golang.org/x/sync|github.com/benbjohnson/clock)(/|$)|/internal/(control|idle|state|nodes)$`)
	impureCalls  = []string{
		"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTicker", "time.NewTimer",
		"rand.N", "rand.Int", "rand.IntN", "rand.Int64", "rand.Int64N", "rand.Uint64", "rand.Float64", "rand.Perm", "rand.Shuffle",
	}
)

// impurities returns what a source file has that a core must not.
func impurities(t *testing.T, source string) (found []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	require.NoError(t, err)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			if path, _ := strconv.Unquote(node.Path.Value); impureImport.MatchString(path) {
				found = append(found, "an import of "+path)
			}
		case *ast.SelectorExpr:
			if name := types.ExprString(node); slices.Contains(impureCalls, name) {
				found = append(found, name)
			}
		case *ast.Field:
			if _, isFunc := node.Type.(*ast.FuncType); isFunc && types.ExprString(node.Type) == "func() time.Time" {
				found = append(found, fmt.Sprint("a clock named ", node.Names))
			}
		case *ast.GoStmt, *ast.ChanType:
			found = append(found, "a goroutine or a channel")
		}
		return true
	})
	return found
}

// productSources returns the Go files that are not tests, by slash-separated path.
func productSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for path, source := range readAll(t, ".go") {
		if !strings.HasSuffix(path, "_test.go") {
			sources[filepath.ToSlash(path)] = source
		}
	}
	return sources
}

func TestTheCoresHaveNoClockLockOrIO(t *testing.T) {
	fenced := map[string]bool{}
	for path, source := range productSources(t) {
		if corePath.MatchString(path) {
			fenced[strings.Split(path, "/")[0]] = true
			assert.Empty(t, impurities(t, source), path)
		}
	}
	for _, manager := range managers {
		assert.True(t, fenced[manager], "%s has no core", manager)
	}
}

func TestTheFenceCatchesAClockOrALock(t *testing.T) {
	for _, planted := range []string{
		`import "sync"`,
		`import "sync/atomic"`,
		`import "context"`,
		`import "github.com/benbjohnson/clock"`,
		`import "` + module + `/internal/idle"`,
		`var began = time.Now()`,
		`type index struct{ now func() time.Time }`,
		`func step(now func() time.Time) {}`,
		`func step() { go step() }`,
	} {
		assert.Len(t, impurities(t, "package plan\n"+planted), 1, planted)
	}
}

func TestOnlyTheSharedShellKnowsOfTheTestScheduler(t *testing.T) {
	for path, source := range productSources(t) {
		if !strings.HasPrefix(path, "internal/idle/") && !strings.HasPrefix(path, "internal/control/") {
			assert.False(t, regexp.MustCompile(`idle\.(Scheduled|Mocked)\(`).MatchString(source), path)
		}
	}
}
