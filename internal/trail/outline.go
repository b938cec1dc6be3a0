package trail

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

var (
	// plainWords are the members whose text Rein or the manifest chose. Any other text is erased,
	// so a member that is added to an event later is erased too.
	plainWords = strings.Fields(`action approval approvals asked by class code decision id kind model name on_fail origin outside params parent
		provider purpose roles rule sha256 source status stop_reason ticket tool verdict`)
	// comparedWords are those of which a replay must know whether two are the same.
	comparedWords = strings.Fields("artifacts effect file path rolled_back")
)

// outline clears a payload of all that may come from a person, a model or a tool. Numbers, flags and times stay.
// secret keys the stand-ins of comparedWords, and is then forgotten.
func outline(data event.Data, secret string) { clearText(reflect.ValueOf(data), "", secret) }

func clearText(v reflect.Value, tag, secret string) {
	name, options, _ := strings.Cut(tag, ",")
	switch kind := v.Kind(); {
	case v.IsZero() || kind != reflect.Pointer && kind != reflect.Struct && slices.Contains(plainWords, name):
	case v.Type() == reflect.TypeFor[event.JSON]():
		if v.SetZero(); options == "" {
			v.SetBytes([]byte("{}"))
		}
	case kind == reflect.Pointer:
		clearText(v.Elem(), tag, secret)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				clearText(v.Field(i), field.Tag.Get("json"), secret)
			}
		}
	case kind == reflect.Slice:
		for i := range v.Len() {
			clearText(v.Index(i), tag, secret)
		}
	case kind == reflect.String && slices.Contains(comparedWords, name):
		v.SetString(fmt.Sprintf("erased:%.8x", sha256.Sum256([]byte(secret+v.String()))))
	case kind == reflect.String || kind == reflect.Map || kind == reflect.Interface:
		v.SetZero()
	}
}
