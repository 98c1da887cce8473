// Package process treats processes on this machine as instances, and runs
// commands here as if on them. It works on Linux and macOS.
//
// [NewCompute] launches one program per instance, each in a session of its
// own, so that instances outlive the host program. A file per instance records
// the process's ID and the moment it began. That finds it again after a
// restart, and tells it from a later process with the same ID. A program is
// held back until its record exists, so a crash at any point leaks nothing. A
// small shell script beside it keeps its output and its exit status.
//
// An [Executor] runs [backend.ShellScript] documents under a small supervisor.
// A command survives its caller, starts at most once, and is killed at its
// deadline with its whole process group.
//
// Both keep their records under a directory that the host names, and may share
// one. docs/machines.md has the details and the limits.
package process
