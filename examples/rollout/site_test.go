//go:build linux || darwin

package main

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleetkit/fleetkit/examples/internal/clitest"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// site is a directory with the input files, and a log that commands append to.
type site struct {
	t     *testing.T
	dir   string
	nodes []target.Node
	flags []string
}

func newSite(t *testing.T, nodes int, flags ...string) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), flags: flags}
	for i := range nodes {
		s.nodes = append(s.nodes, target.Node{ID: fmt.Sprintf("n%03d", i), Tags: map[string]string{"env": "prod"}})
	}
	s.write("log", "")
	return s
}

func (s *site) write(name, content string) string { return clitest.Write(s.t, s.dir, name, content) }

// overSSH puts every node behind an OpenSSH server on loopback.
func (s *site) overSSH() {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(s.t, err)
	public, err := ssh.NewPublicKey(private.Public())
	require.NoError(s.t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(s.t, err)
	address := testenv.SSHD(s.t, s.dir, "HostKey "+s.write(".ssh/id_ed25519", string(pem.EncodeToMemory(block))),
		"AuthorizedKeysFile "+s.write("authorized", string(ssh.MarshalAuthorizedKey(public))))
	s.write(".ssh/known_hosts", knownhosts.Line([]string{address}, public)+"\n")
	for i := range s.nodes {
		s.nodes[i].Address = address
	}
	s.flags = append(s.flags, "-ssh")
}

// held is a command that lasts until release is called, or the test is over.
const held = "while [ -e log ] && [ ! -e released ]; do sleep 0.2; done"

func (s *site) release() { s.write("released", "") }

// start rolls out a script. fields is more of the document, in YAML.
func (s *site) start(script, fields string) *clitest.Process {
	nodes, err := json.Marshal(s.nodes)
	require.NoError(s.t, err)
	s.write("nodes.json", string(nodes))
	s.write("association.yaml", fmt.Sprintf(`
Name: AWS-RunShellScript
Targets: [{Key: "tag:env", Values: [prod]}]
Parameters:
  workingDirectory: [%q]
  commands:
    - echo "+ $FLEETKIT_NODE_ID" >>log
    - %q
    - code=$?; echo "- $FLEETKIT_NODE_ID" >>log; exit $code
%s`, s.dir, script, fields))
	return clitest.Start(s.t, s.dir, append(s.flags, "-nodes", "nodes.json", "association.yaml")...)
}

func (s *site) run(script, fields string) clitest.Result { return s.start(script, fields).Wait() }

// tally is what the log shows.
type tally struct{ runs, nodes, running, peak int }

func (s *site) tally() (n tally) {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	seen := map[string]bool{}
	for line := range strings.Lines(string(log)) {
		if line[0] == '-' {
			n.running--
			continue
		}
		seen[line] = true
		n = tally{n.runs + 1, len(seen), n.running + 1, max(n.peak, n.running+1)}
	}
	return n
}

func (s *site) awaitRuns(n int) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return s.tally().runs >= n }, time.Minute, 10*time.Millisecond)
}

func requireExit(t *testing.T, r clitest.Result, code int, summary string) {
	t.Helper()
	require.Equal(t, code, r.Code, r.Stdout+r.Stderr)
	require.True(t, strings.HasSuffix(r.Stdout, summary+"\n"), r.Stdout)
}
