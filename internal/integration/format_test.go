package integration_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

var rewriteStores = flag.Bool("rewrite-stores", false, "write testdata/format1 again; never do so once the format is released")

const (
	boltFile, boltScene         = "testdata/format1/bolt.db", "testdata/format1/bolt.json"
	postgresDump, postgresScene = "testdata/format1/postgres.sql", "testdata/format1/postgres.json"
)

func TestFormat1BoltFileResumes(t *testing.T) {
	if *rewriteStores {
		store := openBolt(t, filepath.Join(t.TempDir(), "scene.db"))
		writeScene(t, boltScene, playScene(t, store))
		var backup bytes.Buffer
		require.NoError(t, store.Backup(&backup))
		require.NoError(t, os.WriteFile(boltFile, backup.Bytes(), 0o644))
	}
	readScene(t, boltScene).resume(t, openBolt(t, copyOfBoltFile(t)))
}

// dumpNoise matches the lines of a dump that tie it to one release of psql.
var dumpNoise = regexp.MustCompile(`(?m)^(--.*|SET .*|\\(un)?restrict .*|)\n`)

func TestFormat1PostgresDumpResumes(t *testing.T) {
	server := testenv.NewPostgres(t)
	if *rewriteStores {
		writeScene(t, postgresScene, playScene(t, openPostgres(t, server, "fleetkit")))
		dump, err := postgresClient(t, server, "pg_dump", "--schema=fleetkit", "--no-owner", "--no-privileges").Output()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(postgresDump, dumpNoise.ReplaceAll(dump, nil), 0o644))
		server = testenv.NewPostgres(t)
	}
	output, err := postgresClient(t, server, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+postgresDump).CombinedOutput()
	require.NoError(t, err, "%s", output)
	readScene(t, postgresScene).resume(t, openPostgres(t, server, "fleetkit"))
}

func postgresClient(t *testing.T, server *testenv.Postgres, program string, args ...string) *exec.Cmd {
	path := testenv.Program(t, program, "apt-get install postgresql", "/usr/lib/postgresql/*/bin/"+program)
	return exec.CommandContext(t.Context(), path, append(args, "--dbname="+server.URL)...)
}

// Decoding ignores a field that it does not know, so renaming one would lose
// its stored values without a word.
func TestFormat1FieldsAreAllStillWritten(t *testing.T) {
	fresh := memory.NewStore()
	playScene(t, fresh)
	written := storedFields(t, fresh)
	for field := range storedFields(t, openBolt(t, copyOfBoltFile(t))) {
		assert.True(t, written[field], "%s is no longer written; see docs/store-format.md", field)
	}
}

func TestFormat1KindsAreAllDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/store-format.md")
	require.NoError(t, err)
	stored := map[string]bool{}
	for field := range storedFields(t, openBolt(t, copyOfBoltFile(t))) {
		stored[strings.Fields(field)[1]] = true
	}
	documented := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z]+)/[^`]*` \\|").FindAllSubmatch(doc, -1) {
		documented[string(row[1])] = true
	}
	delete(stored, "format")
	assert.Subset(t, slices.Sorted(maps.Keys(documented)), slices.Sorted(maps.Keys(stored)))
}

// storedFields returns the path of every JSON field in a store, as in
// "fleet session .Expiry.At".
func storedFields(t *testing.T, store backend.Store) map[string]bool {
	fields := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		fields[path] = true
		switch value := value.(type) {
		case map[string]any:
			for name, v := range value {
				walk(path+"."+name, v)
			}
		case []any:
			for _, v := range value {
				walk(path, v)
			}
		}
	}
	partitions, err := store.Partitions(t.Context(), "")
	require.NoError(t, err)
	for name := range partitions {
		changes, err := store.Read(t.Context(), name, backend.Revision{})
		require.NoError(t, err)
		history, err := store.History(t.Context(), name, backend.KeyRange{To: "~"}, math.MaxInt32)
		require.NoError(t, err)
		for _, r := range slices.Concat(changes.Records, history) {
			manager, _, _ := strings.Cut(name, "/")
			kind, _, _ := strings.Cut(r.Key, "/")
			var value any
			require.NoError(t, json.Unmarshal(r.Value, &value))
			walk(manager+" "+kind+" ", value)
		}
	}
	return fields
}

func copyOfBoltFile(t *testing.T) string {
	data, err := os.ReadFile(boltFile)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "fleetkit.db")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func writeScene(t *testing.T, path string, sc scene) {
	data, err := json.MarshalIndent(sc, "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(data, '\n'), 0o644))
}

func readScene(t *testing.T, path string) *scene {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	sc := new(scene)
	require.NoError(t, json.Unmarshal(data, sc))
	return sc
}
