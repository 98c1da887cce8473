package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// PgBouncer starts a pooler in transaction mode in front of the server, with
// three connections to it, until the test ends. It returns the URL to connect to.
func (p *Postgres) PgBouncer(t testing.TB) (url string) {
	t.Helper()
	program := Program(t, "pgbouncer", "apt-get install pgbouncer", "/usr/sbin/pgbouncer")
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	config := filepath.Join(p.dir, "pgbouncer-"+port+".ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, p.port, host, port), 0o644))
	cmd := exec.CommandContext(context.Background(), program, config)
	cmd.Dir = p.dir
	require.NoError(t, dropRoot(cmd))
	Serve(t, cmd, address)
	return postgresURL(address)
}
