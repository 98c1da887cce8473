// Command peers times fleetkit beside the libraries that one would otherwise use.
package main

func main() {}
