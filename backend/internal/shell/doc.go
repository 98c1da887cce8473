// Package shell runs commands that outlive their caller, on any node that has
// a POSIX sh. The executors built on it differ only in how they reach one.
//
// Each call starts a shell and feeds it the scripts in the directory node. The
// shell answers with a greeting, which says whether it has a record of the key
// and names the machine. Only then is the request written, with the time left
// until the deadline. The node subtracts what has passed since its greeting, so
// neither its own idea of the date nor a caller that stalls can make a command
// run late.
//
// Everything goes to the shell's standard input, as quoted words, and nothing
// appears in the node's process list. node/records.sh describes what is kept there.
package shell
