package target_test

import (
	"fmt"
	"log"

	"github.com/fleetkit/fleetkit/target"
)

func ExampleIndex() {
	index := target.NewIndex(target.Limits{})
	index.Put(target.Node{ID: "web-1", Tags: map[string]string{"env": "prod", "role": "web"}})
	index.Put(target.Node{ID: "web-2", Tags: map[string]string{"env": "dev", "role": "web"}})
	index.Put(target.Node{ID: "api-1", Tags: map[string]string{"env": "prod", "role": "api"}})

	selector := target.Tag("env", "prod").And(target.Tag("role", "web", "api"))
	found, err := index.Select(selector)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(selector)
	fmt.Println(found.IDs)

	found, err = index.Select(target.Tag("role", "web").Except(target.Tag("env", "dev")))
	fmt.Println(found.IDs, err)
	// Output:
	// tag "env" in ("prod") and tag "role" in ("api", "web")
	// [api-1 web-1]
	// [web-1] <nil>
}

func ExampleMatcher() {
	matcher := target.NewMatcher(target.Limits{})
	matcher.PutGroup(target.Group{Name: "frontend", Tags: map[string][]string{"role": {"web", "cdn"}}})
	for name, selector := range map[string]target.Selector{
		"patch":        target.All(),
		"certificates": target.InGroup("frontend"),
		"backup":       target.Tag("role", "db"),
	} {
		if err := matcher.Put(name, selector); err != nil {
			log.Fatal(err)
		}
	}

	fmt.Println(matcher.Match(target.Node{ID: "web-1", Tags: map[string]string{"role": "web"}}))
	// Output: [certificates patch]
}
