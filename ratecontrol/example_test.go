package ratecontrol_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

func ExampleRun() {
	hosts := []string{"web-1", "db-1", "web-2", "db-2", "web-3"}
	patch := func(_ context.Context, host string) (string, error) {
		if strings.HasPrefix(host, "db") {
			return "", errors.New("disk full")
		}
		return "patched", nil
	}

	results, err := ratecontrol.Run(context.Background(), hosts, ratecontrol.Options{
		MaxConcurrency: ratecontrol.Percent(20),
		MaxErrors:      ratecontrol.Count(1),
	}, patch)

	for i, r := range results {
		fmt.Printf("%s: %q, %v\n", hosts[i], r.Value, r.Err)
	}
	fmt.Println(err)
	// Output:
	// web-1: "patched", <nil>
	// db-1: "", disk full
	// web-2: "patched", <nil>
	// db-2: "", disk full
	// web-3: "", task not started
	// 2 of 5 tasks failed, 1 not started (error budget exceeded): disk full
}

func ExampleAdmission() {
	var a ratecontrol.Admission
	a.Begin(ratecontrol.Limits{MaxConcurrency: ratecontrol.Count(2), MaxErrors: ratecontrol.Count(0)}, 10)
	fmt.Println(a.Admit(), a.Admit(), a.Admit())

	a.Finish(ratecontrol.Succeeded)
	fmt.Println("free after a success:", a.Free())
	a.Finish(ratecontrol.Failed)
	fmt.Println("free after a failure:", a.Free())
	// Output:
	// true true false
	// free after a success: 1
	// free after a failure: 0
}

func ExampleParseLimit() {
	limit, err := ratecontrol.ParseLimit("10%")
	fmt.Println(limit.Of(59), err)
	// Output: 5 <nil>
}
