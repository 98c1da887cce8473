// Package document reads JSON or YAML that people wrote, strictly.
//
// [Parse] turns either into the same tree of [Value]. A caller then asks for
// the fields that it knows, without checking for errors: an absent field reads
// as zero, and a bad one is remembered. [Value.Err] finally reports an
// unsupported feature, a field that nobody asked for, or else the first bad one,
// by file, line and path.
package document
