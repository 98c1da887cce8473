package replay_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

func Example() {
	file := strings.NewReader(`time,demand
2024-03-04 06:00,20
2024-03-04 08:00,20
2024-03-04 09:00,200
2024-03-04 12:00,150`)
	trace, err := replay.ReadTrace(file, replay.Format{})
	if err != nil {
		log.Fatal(err)
	}
	for _, spare := range []int{10, 40} {
		spec := scaling.Spec{Min: 1, Max: 500, Policies: []scaling.Policy{scaling.Buffer{Spare: spare}}}
		result, err := replay.Run(spec, trace, replay.Options{Boot: 10 * time.Minute})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d spare: %.1f%% unserved, %.1f%% waste\n", spare, result.Unserved, result.Waste)
	}
	// Output:
	// 10 spare: 3.4% unserved, 9.4% waste
	// 40 spare: 0.0% unserved, 24.9% waste
}
