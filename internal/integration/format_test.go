package integration_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// Format 1 is released, so its fixtures are never written again.
const newestFormat = 2

var writeFixtures = flag.Bool("write-format2", false, "write testdata/format2; never do so once the format is released")

func fixture(format int, name string) string {
	return filepath.Join("testdata", "format"+strconv.Itoa(format), name)
}

func eachFormat(t *testing.T, test func(t *testing.T, format int)) {
	for format := 1; format <= newestFormat; format++ {
		t.Run(strconv.Itoa(format), func(t *testing.T) { test(t, format) })
	}
}

func TestFormatFixtureOfBoltResumes(t *testing.T) {
	if *writeFixtures {
		store := openBolt(t, filepath.Join(t.TempDir(), "scene.db"))
		writeScene(t, fixture(newestFormat, "bolt.json"), playScene(t, store))
		var backup bytes.Buffer
		require.NoError(t, store.Backup(&backup))
		require.NoError(t, os.WriteFile(fixture(newestFormat, "bolt.db"), backup.Bytes(), 0o644))
	}
	eachFormat(t, func(t *testing.T, format int) { resume(t, format, "bolt.json", openBolt(t, copyOfBoltFile(t, format))) })
}

// dumpNoise matches the lines of a dump that tie it to one release of psql.
var dumpNoise = regexp.MustCompile(`(?m)^(--.*|SET .*|\\(un)?restrict .*|)\n`)

func TestFormatFixtureOfPostgresResumes(t *testing.T) {
	if *writeFixtures {
		server := testenv.NewPostgres(t)
		writeScene(t, fixture(newestFormat, "postgres.json"), playScene(t, openPostgres(t, server, "fleetkit")))
		dump, err := server.Client(t.Context(), "pg_dump", "--schema=fleetkit", "--no-owner", "--no-privileges").Output()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(fixture(newestFormat, "postgres.sql"), dumpNoise.ReplaceAll(dump, nil), 0o644))
	}
	server := testenv.NewPostgres(t)
	eachFormat(t, func(t *testing.T, format int) {
		output, err := server.Client(t.Context(), "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1",
			"--command=DROP SCHEMA IF EXISTS fleetkit CASCADE", "--file="+fixture(format, "postgres.sql")).CombinedOutput()
		require.NoError(t, err, "%s", output)
		resume(t, format, "postgres.json", openPostgres(t, server, "fleetkit"))
	})
}

// resume confirms a fixture, which is a backup, if its format can say so.
func resume(t *testing.T, format int, sceneFile string, store backend.StoreConfirmer) {
	reason, err := store.Unconfirmed(t.Context())
	require.NoError(t, err)
	require.Equal(t, format > 1, reason != "", reason)
	if reason != "" {
		require.NoError(t, store.Confirm(t.Context()))
	}
	readScene(t, fixture(format, sceneFile)).resume(t, store)
}

// droppedFields are in format 1, and are no longer needed.
var droppedFields = []string{"fleet head .Arrived", "fleet head .Scaled", "fleet head .Hold"}

// Decoding ignores a field that it does not know, so renaming one would lose
// its stored values without a word.
func TestFormatFieldsAreAllStillWritten(t *testing.T) {
	fresh := memory.NewStore()
	playScene(t, fresh)
	written := storedFields(t, fresh)
	eachFormat(t, func(t *testing.T, format int) {
		for field := range storedFields(t, openBolt(t, copyOfBoltFile(t, format))) {
			assert.True(t, written[field] || format == 1 && slices.Contains(droppedFields, field), "%s is no longer written; see docs/store-format.md", field)
		}
	})
}

func TestFormatKindsAreAllDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/store-format.md")
	require.NoError(t, err)
	fresh := memory.NewStore()
	playScene(t, fresh)
	undocumented := map[string]bool{}
	for field := range storedFields(t, fresh) {
		if kind := strings.Fields(field)[1]; kind != "format" && !bytes.Contains(doc, []byte("`"+kind+"/")) {
			undocumented[kind] = true
		}
	}
	assert.Empty(t, undocumented)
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

func copyOfBoltFile(t *testing.T, format int) string {
	data, err := os.ReadFile(fixture(format, "bolt.db"))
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
