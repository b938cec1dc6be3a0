package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/rein-harness/rein/internal/expr"
)

// These keep an error short enough to give to a model.
const (
	maxFailures     = 4
	maxFailureBytes = 240
)

// Validate checks doc. The error names the fields at fault, and may quote their values.
func (s *Schema) Validate(doc *expr.Doc) error {
	_, err := s.Fault(doc)
	return err
}

// Fault is Validate for a value that must stay hidden. Its where, such as "items[].price: minimum",
// names the first place and keyword that fail, using only words of the schema. It is empty, and
// detail is nil, for a valid doc.
func (s *Schema) Fault(doc *expr.Doc) (where string, detail error) {
	value, err := doc.Value()
	if err != nil {
		return "not usable as JSON", err
	}
	if err = s.compiled.Validate(value); err == nil {
		return "", nil
	}
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return "does not match", err
	}
	all := failures(invalid, false)
	var parts []string
	for _, f := range all[:min(len(all), maxFailures)] {
		parts = append(parts, clip(placed(locate(value, f.InstanceLocation, nil), explain(f))))
	}
	if more := len(all) - maxFailures; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return clip(placed(locate(value, all[0].InstanceLocation, s.names), keyword(all[0]))), errors.New(strings.Join(parts, "; "))
}

func placed(place, text string) string {
	if place == "" {
		return text
	}
	return place + ": " + text
}

func clip(text string) string {
	if len(text) <= maxFailureBytes {
		return text
	}
	// The middle goes, since that is where a long value is quoted.
	return strings.ToValidUTF8(text[:maxFailureBytes/2]+"..."+text[len(text)-maxFailureBytes/2:], "")
}

// failures gives the causes of err in a fixed order. It enters alternatives only if asked to.
func failures(err *jsonschema.ValidationError, alternatives bool) []*jsonschema.ValidationError {
	var all []*jsonschema.ValidationError
	var gather func(*jsonschema.ValidationError)
	gather = func(e *jsonschema.ValidationError) {
		enter := alternatives
		switch e.ErrorKind.(type) {
		case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
			enter = true
		}
		if !enter || len(e.Causes) == 0 {
			all = append(all, e)
			return
		}
		for _, cause := range e.Causes {
			gather(cause)
		}
	}
	gather(err)
	slices.SortStableFunc(all, func(a, b *jsonschema.ValidationError) int {
		return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, func(x, y string) int {
			return cmp.Or(len(x)-len(y), strings.Compare(x, y)) // so that item 2 precedes item 10
		})
	})
	return all
}

// locate spells a path into value. Given names, it hides indexes and every key not among them.
func locate(value any, path []string, names map[string]bool) string {
	var b strings.Builder
	for _, step := range path {
		if list, ok := value.([]any); ok {
			i, _ := strconv.Atoi(step) // the validator made it from an index
			value = list[i]
			if names != nil {
				step = ""
			}
			b.WriteString("[" + step + "]")
			continue
		}
		object, _ := value.(map[string]any)
		value = object[step]
		if names != nil && !names[step] {
			step = "*"
		}
		b.WriteString("." + step)
	}
	return strings.TrimPrefix(b.String(), ".")
}

func keyword(f *jsonschema.ValidationError) string {
	if required, ok := f.ErrorKind.(*kind.Required); ok {
		return "required " + quoted(required.Missing)
	}
	if path := f.ErrorKind.KeywordPath(); len(path) > 0 {
		return path[0]
	}
	return "not allowed"
}

var english = message.NewPrinter(language.English)

// explain words a failure. The validator's own words round numbers and group their digits.
func explain(f *jsonschema.ValidationError) string {
	switch k := f.ErrorKind.(type) {
	case *kind.Required:
		return "missing " + quoted(k.Missing)
	case *kind.AdditionalProperties:
		return "unknown field " + quoted(slices.Sorted(slices.Values(k.Properties)))
	case *kind.FalseSchema:
		return "not allowed"
	case *kind.Type:
		return fmt.Sprintf("must be %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Minimum:
		return "must be at least " + digits(k.Want)
	case *kind.Maximum:
		return "must be at most " + digits(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + digits(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + digits(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + digits(k.Want)
	case *kind.AnyOf, *kind.OneOf:
		var options []string
		for _, cause := range f.Causes {
			first := failures(cause, false)[0]
			options = append(options, placed(strings.Join(first.InstanceLocation[len(f.InstanceLocation):], "."), explain(first)))
		}
		if len(options) > 0 {
			return "fits no alternative (" + strings.Join(options, ", or ") + ")"
		}
	}
	return f.ErrorKind.LocalizedString(english)
}

func digits(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

func quoted(names []string) string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = strconv.Quote(name)
	}
	return strings.Join(all, ", ")
}
