// Package shell runs commands that outlive their caller, on any node that has
// a POSIX sh. The process and SSH executors differ only in how they reach one.
//
// Each call starts a shell, feeds it node.sh, and waits for it to say that it
// is ready. Only then is the request written, with the time left until the
// deadline. The node subtracts what has passed since it spoke, so neither its
// own idea of the date nor a caller that stalls can make a command run late.
//
// Everything goes to the shell's standard input, as quoted words, and nothing
// appears in the node's process list. node.sh describes what is kept there.
package shell
