// Package ssh runs commands on machines over SSH.
//
// An [Executor] runs [backend.ShellScript] documents on the node that
// Node.Address names, as [user@]host[:port]. The zero [Config] logs in as the
// ssh command would: by ~/.ssh/config, or else as the current user, with the
// agent's keys and those in ~/.ssh. A host's key must be in known_hosts. There
// is no way to turn that check off.
//
// Nothing is installed on a node, which needs only a POSIX sh and the usual
// utilities. A command runs there under a small supervisor, apart from the
// connection. It survives a dropped connection and a dead caller, starts at
// most once, and is stopped at its deadline by the node itself. Its record is
// kept in a private directory until it is collected.
//
// Connections are shared between commands, checked with keepalives, and closed
// when idle. docs/machines.md has the details and the limits.
package ssh
