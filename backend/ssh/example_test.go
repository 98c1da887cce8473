package ssh_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/target"
)

// A manager usually makes the call: pass the executor in its Config.
func Example() {
	executor, err := ssh.New(ssh.Config{User: "deploy"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = executor.Close() }()

	result, err := executor.Execute(context.Background(), backend.Command{
		Key:      "uptime-1",
		Node:     target.Node{ID: "web-1", Address: "web-1.example.com"},
		Document: backend.Shell("uptime"),
		Deadline: time.Now().Add(time.Minute),
	})
	fmt.Println(result.Output, err)
}
