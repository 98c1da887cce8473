package scaling

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/control"
)

// builtinPolicies need no entry in Config.Policies.
func builtinPolicies() []Policy {
	return []Policy{Stepped{}, Tracking{}, Buffer{}, ServiceLevel{}}
}

// encodedPolicy is a policy in JSON. It also stands in for a policy whose code
// is not at hand, so that a spec can be read and written back without it.
type encodedPolicy struct {
	Kind     string
	Name     string
	Settings json.RawMessage
	Hours    *encodedHours `json:",omitzero"`
	// problem says why the code at hand cannot run these settings.
	problem error
}

// encodedHours is the rest of a [During].
type encodedHours struct {
	From, Until string
	TimeZone    string `json:",omitzero"`
}

func (p encodedPolicy) Info() PolicyInfo { return PolicyInfo{Kind: p.Kind, Name: p.Name} }

func (p encodedPolicy) Validate() error { return nil }

func (p encodedPolicy) Start([]byte) (Decider, error) {
	return nil, cmp.Or(p.problem, unknownKind(p.Kind))
}

func unknownKind(kind string) error {
	return fmt.Errorf("policy kind %q is not in Config.Policies: %w", kind, fleetkit.ErrNotFound)
}

func encodePolicy(p Policy) (encodedPolicy, error) {
	switch p := p.(type) {
	case nil:
		return encodedPolicy{}, fleetkit.Invalid("Policies", "holds a nil policy")
	case encodedPolicy:
		return p, nil
	}
	if during, ok := asDuring(p); ok {
		encoded, err := encodePolicy(during.Policy)
		encoded.Hours = &encodedHours{during.From, during.Until, during.TimeZone}
		return encoded, err
	}
	info := infoOf(p)
	settings, err := json.Marshal(p)
	return encodedPolicy{Kind: info.Kind, Name: info.Name, Settings: settings}, err
}

// decode returns the policy as a value of the known type of its kind, or p
// itself if there is none.
func (p encodedPolicy) decode(known []Policy) (Policy, error) {
	i := slices.IndexFunc(known, func(k Policy) bool { return k.Info().Kind == p.Kind })
	if i < 0 {
		return p, nil
	}
	value := reflect.New(reflect.TypeOf(known[i]))
	if err := json.Unmarshal(p.Settings, value.Interface()); err != nil {
		return nil, fmt.Errorf("policy %q: %w", p.Name, err)
	}
	if value.Elem().Kind() == reflect.Pointer && value.Elem().IsNil() {
		return nil, fmt.Errorf("policy %q has no settings", p.Name)
	}
	policy := value.Elem().Interface().(Policy)
	if h := p.Hours; h != nil {
		policy = During{Policy: policy, From: h.From, Until: h.Until, TimeZone: h.TimeZone}
	}
	return policy, nil
}

// resolved returns a copy of s in which policies of the known kinds are decoded.
func (s Spec) resolved(known []Policy) (Spec, error) {
	s.Policies = slices.Clone(s.Policies)
	for i, p := range s.Policies {
		if encoded, ok := p.(encodedPolicy); ok {
			var err error
			if s.Policies[i], err = encoded.decode(known); err != nil {
				return Spec{}, err
			}
		}
	}
	return s, nil
}

// resolvedSafely is resolved for a stored spec, which another release of the
// host may have put. A policy whose code now refuses its settings stays encoded,
// and fails when it is started.
func (s Spec) resolvedSafely(known []Policy) Spec {
	s.Policies = slices.Clone(s.Policies)
	for i, p := range s.Policies {
		encoded, ok := p.(encodedPolicy)
		if !ok {
			continue
		}
		if encoded.problem = control.Recover(func() (err error) {
			if s.Policies[i], err = encoded.decode(known); err == nil {
				_, err = validatePolicy(s.Policies[i])
			}
			return err
		}); encoded.problem != nil {
			s.Policies[i] = encoded
		}
	}
	return s
}

type (
	specFields Spec // without its methods
	specJSON   struct {
		specFields
		Policies []encodedPolicy `json:",omitempty"`
	}
)

// MarshalJSON writes each policy as its kind, name and settings.
func (s Spec) MarshalJSON() ([]byte, error) {
	doc := specJSON{specFields: specFields(s)}
	for _, p := range s.Policies {
		encoded, err := encodePolicy(p)
		if err != nil {
			return nil, err
		}
		doc.Policies = append(doc.Policies, encoded)
	}
	return json.Marshal(doc)
}

// UnmarshalJSON reads what MarshalJSON wrote. A host's own policies stay
// encoded until the spec reaches a [Scaler] that knows their kinds.
func (s *Spec) UnmarshalJSON(data []byte) error {
	var doc specJSON
	if err := json.Unmarshal(data, &doc); err != nil {
		return err
	}
	spec := Spec(doc.specFields)
	for _, p := range doc.Policies {
		spec.Policies = append(spec.Policies, p)
	}
	spec, err := spec.resolved(builtinPolicies())
	if err == nil {
		*s = spec
	}
	return err
}
