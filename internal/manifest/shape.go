package manifest

import (
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rein-harness/rein/internal/expr"
)

var kinds = map[string]expr.Kind{
	"boolean": expr.Bool, "integer": expr.Number, "number": expr.Number,
	"string": expr.String, "array": expr.List, "object": expr.Object,
}

// shape tells expressions what a valid value is like. With exhaustive, an object that lists its
// properties has no others unless it says so. That suits arguments, but a result's schema often
// lists only what matters.
func (s *Schema) shape(exhaustive bool) *expr.Shape {
	if s == nil {
		return &expr.Shape{}
	}
	return shaper{exhaustive, map[*jsonschema.Schema]*expr.Shape{}}.of(s.compiled)
}

type shaper struct {
	exhaustive bool
	// made ends the recursion of a schema that refers to itself.
	made map[*jsonschema.Schema]*expr.Shape
}

func (w shaper) of(s *jsonschema.Schema) *expr.Shape {
	if shape := w.made[s]; shape != nil {
		return shape
	}
	shape := &expr.Shape{}
	w.made[s] = shape
	if s.Ref != nil && s.Properties == nil {
		w.made[s] = w.of(s.Ref)
		return w.made[s]
	}
	if s.Types != nil {
		if names := s.Types.ToStrings(); len(names) == 1 {
			shape.Kind = kinds[names[0]]
		}
	}
	if items, uniform := s.Items.(*jsonschema.Schema); uniform {
		shape.Item = w.of(items)
	} else if s.Items2020 != nil && len(s.PrefixItems) == 0 {
		shape.Item = w.of(s.Items2020)
	}
	shape.Fields = map[string]*expr.Shape{}
	for name, property := range s.Properties {
		shape.Fields[name] = w.of(property)
	}
	listed := w.exhaustive && s.Properties != nil && s.AdditionalProperties == nil && refuses(s.UnevaluatedProperties)
	shape.Closed = (listed || s.AdditionalProperties == false) && len(s.PatternProperties) == 0
	if listed {
		w.addBranches(shape, s, map[*jsonschema.Schema]bool{})
	}
	return shape
}

// refuses reports whether s is absent or false.
func refuses(s *jsonschema.Schema) bool { return s == nil || s.Bool != nil && !*s.Bool }

// addBranches adds the fields that s gains through references and alternatives.
func (w shaper) addBranches(shape *expr.Shape, s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	for name := range s.Properties {
		if shape.Fields[name] == nil {
			shape.Fields[name] = &expr.Shape{}
		}
	}
	if len(s.PatternProperties)+len(s.DependentSchemas) > 0 || s.DynamicRef != nil || s.AdditionalProperties != nil && s.AdditionalProperties != false {
		shape.Closed = false
	}
	for _, branches := range [][]*jsonschema.Schema{{s.Ref, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf} {
		for _, branch := range branches {
			w.addBranches(shape, branch, seen)
		}
	}
}
