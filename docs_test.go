package fleetkit_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	goBlock  = regexp.MustCompile("(?s)```go\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	fileLink = regexp.MustCompile(`\]\(([^:)#]+)[#)]`)
)

// readAll returns the project's files that have the extension, by path.
func readAll(t *testing.T, extension string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

// A whole program in the docs is run from a module of its own, and must print
// the text block that follows it. Any other code must be an excerpt of a file
// that is compiled.
func TestCodeInTheDocsIsTrue(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources strings.Builder
	for _, source := range readAll(t, ".go") {
		sources.WriteString(squeeze(source))
	}
	programs := 0
	for path, page := range readAll(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			if code, output := block[1], block[2]; strings.HasPrefix(code, "package main") {
				programs++
				assert.Equal(t, output, runOutside(t, code), path)
			} else if !strings.Contains(sources.String(), squeeze(code)) {
				t.Errorf("%s has code that is in no Go file:\n%s", path, code)
			}
		}
	}
	assert.Positive(t, programs)
}

func runOutside(t *testing.T, program string) string {
	root, err := os.Getwd()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), []byte(readAll(t, ".sum")["go.sum"]), 0o600))
	goCommand(t, dir, "mod", "init", "example.com/host")
	goCommand(t, dir, "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	return goCommand(t, dir, "run", "-mod=mod", ".")
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for path, page := range readAll(t, ".md") {
		for _, link := range fileLink.FindAllStringSubmatch(goBlock.ReplaceAllString(page, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, path)
		}
	}
}
