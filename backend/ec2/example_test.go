package ec2_test

import (
	"fmt"
	"log"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/fleetkit/fleetkit/backend/ec2"
)

func ExampleNewCompute() {
	client := sdk.New(sdk.Options{Region: "eu-west-1"}) // usually sdk.NewFromConfig
	compute, err := ec2.NewCompute(ec2.ComputeConfig{Client: client})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", compute.Traits())
	// Output: {Staleness:5m0s TokenLifetime:1h0m0s}
}
