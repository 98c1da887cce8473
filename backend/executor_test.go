package backend_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func TestAPlainExecutorIsRefusedWhatItWouldIgnore(t *testing.T) {
	full := memory.New(memory.Config{}).Executor
	plain := backend.ExecutorFunc(full.Execute)
	require.NoError(t, backend.CheckCommand(plain, backend.Command{Document: backend.Document{Name: "anything"}}))
	for feature, cmd := range map[backend.Feature]backend.Command{
		backend.FeatureUser:    {User: "root"},
		backend.FeatureSecrets: {Secrets: backend.Secrets{"TOKEN": ""}},
		backend.FeatureFile:    {File: &backend.File{}},
		backend.FeatureReboot:  {Reboot: true},
	} {
		assert.ErrorContains(t, backend.CheckCommand(plain, cmd), string(feature))
		assert.NoError(t, backend.CheckCommand(full, cmd))
	}
}

func TestPrintingACommandShowsNoSecret(t *testing.T) {
	cmd := backend.Command{Secrets: backend.Secrets{"TOKEN": "hunter2"}, Bind: func(context.Context, string) error { return nil }}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v", cmd, cmd, cmd)
	require.NoError(t, json.NewEncoder(&out).Encode(cmd))
	slog.New(slog.NewJSONHandler(&out, nil)).Info("sent", "command", cmd, "secrets", cmd.Secrets)
	assert.Contains(t, out.String(), "TOKEN")
	assert.NotContains(t, out.String(), "hunter2")
}

func TestAFileOverTheLimitIsRefusedUnread(t *testing.T) {
	name := filepath.Join(t.TempDir(), "sparse")
	require.NoError(t, os.WriteFile(name, nil, 0o600))
	require.NoError(t, os.Truncate(name, backend.MaxFileSize+1))
	file := backend.File{Open: func(context.Context) (io.ReadCloser, error) { return os.Open(name) }}
	var sent strings.Builder
	_, err := file.Copy(t.Context(), &sent)
	assert.ErrorContains(t, err, "is over")
	assert.Zero(t, sent.Len())
}
