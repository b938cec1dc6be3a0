package edge

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	ce "github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// Read returns the CloudEvent in a message, with its data in UTF-8. The message is structured if its
// media type says so, or if it has no ce-specversion header. Beside a problem comes as much as could be read.
//
// The SDK checks the attributes. Its own readers are not used: they neither name the attribute at fault
// nor decode headers, and some malformed events make them panic.
func Read(header http.Header, body []byte) (*ce.Event, error) {
	e := new(ce.New())
	if len(body) > api.MaxBodyBytes {
		return e, api.TooLarge.Errorf("the event has %d bytes, and the limit is %d", len(body), api.MaxBodyBytes)
	}
	read := structured
	switch media := mediaType(header.Get("Content-Type")); {
	case strings.HasPrefix(media, "application/cloudevents-batch"):
		return e, api.Unsupported.At("Content-Type", "names a batch, and Rein takes one CloudEvent at a time")
	case strings.HasPrefix(media, "application/cloudevents+") && media != ContentType:
		return e, api.Unsupported.At("Content-Type", "names a format other than %s", ContentType)
	case media != ContentType && header.Get("ce-specversion") != "":
		read = binary
	}
	attributes, data, err := read(header, body)
	e.DataEncoded = data
	return e, cmp.Or(err, set(e, attributes))
}

func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func binary(header http.Header, body []byte) (attributes map[string]any, data []byte, err error) {
	attributes = map[string]any{}
	for key, values := range header {
		if name, ok := strings.CutPrefix(strings.ToLower(key), "ce-"); ok && len(values) > 0 {
			attributes[name] = unescape(values[0])
		}
	}
	// On NATS the type of the data has a header like any other attribute's.
	stated, _ := attributes["datacontenttype"].(string)
	if stated = cmp.Or(stated, header.Get("Content-Type")); stated != "" {
		attributes["datacontenttype"] = stated
	}
	data, err = api.UTF8(stated, body)
	return attributes, data, api.Blame("datacontenttype", err)
}

// unescape undoes a header value's quoting and percent-encoding.
// Several SDKs encode nothing, so a value with a stray % is taken as it is.
func unescape(value string) string {
	if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		value = unquoted
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

func structured(header http.Header, body []byte) (attributes map[string]any, data []byte, err error) {
	if body, err = api.UTF8(header.Get("Content-Type"), body); err != nil {
		return nil, nil, api.Blame("Content-Type", err)
	}
	if event.JSON(body).Kind() == '[' {
		return nil, nil, api.Invalid.Errorf("the body must be a JSON object: Rein takes one CloudEvent at a time, and no batch")
	}
	var members map[string]event.JSON
	if err := api.Decode(body, &members); err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(members, func(_ string, value event.JSON) bool { return value.Kind() == 'n' })
	attributes = map[string]any{}
	for name, raw := range members {
		// An object or a list is no attribute's value. It stays as it is, for set to refuse.
		var value any
		if kind := raw.Kind(); kind == '{' || kind == '[' || json.Unmarshal(raw, &value) != nil {
			value = raw
		}
		attributes[name] = value
	}
	data, err = takeData(attributes, members["data"])
	return attributes, data, err
}

// takeData takes a structured event's data out of its attributes.
func takeData(attributes map[string]any, raw event.JSON) ([]byte, error) {
	stated, _ := attributes["datacontenttype"].(string)
	text, isText := attributes["data"].(string)
	packed, isPacked := attributes["data_base64"]
	delete(attributes, "data")
	delete(attributes, "data_base64")
	switch media := mediaType(stated); {
	case isPacked && raw != nil:
		return nil, api.Invalid.At("data_base64", "may not stand beside data")
	case isPacked:
		text, isText = packed.(string)
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !isText {
			return nil, api.Invalid.At("data_base64", "must be a string in base64")
		}
		data, err = api.UTF8(stated, data)
		return data, api.Blame("datacontenttype", err)
	case isText && media != "" && !strings.HasSuffix(media, "/json") && !strings.HasSuffix(media, "+json"):
		return []byte(text), nil
	}
	return raw, nil
}

// needs says what each attribute that is more than a string must be.
var needs = map[string]string{
	"source": "a URI reference", "dataschema": "an absolute URI", "datacontenttype": "a media type", "time": "an RFC 3339 time",
}

// set gives e its attributes, and returns the problem with one of them. The SDK's own errors quote values.
func set(e *ce.Event, attributes map[string]any) (problem error) {
	wrong := func(name string) error {
		return api.Invalid.At(name, "of a CloudEvent must be %s", cmp.Or(needs[name], "text that is not empty"))
	}
	if attributes["specversion"] != ce.CloudEventsVersionV1 {
		problem = api.Invalid.At("specversion", `of a CloudEvent must be "1.0"`)
	}
	delete(attributes, "specversion")
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		text, isText := attributes[name].(string)
		if known := spec.V1.Attribute(name); known != nil && name == known.Name() {
			if !isText || !utf8.ValidString(text) || known.Set(e.Context, text) != nil {
				problem = cmp.Or(problem, wrong(name))
			}
		} else if e.Context.SetExtension(name, attributes[name]) != nil {
			problem = cmp.Or(problem, api.Invalid.At(fmt.Sprintf("%.64s", name),
				"is not valid: a CloudEvent's extension is named in letters and digits, and is a string, a whole number or a boolean"))
		}
	}
	if invalid, ok := errors.AsType[ce.ValidationError](e.Validate()); ok {
		problem = cmp.Or(problem, wrong(slices.Min(slices.Collect(maps.Keys(invalid)))))
	}
	return problem
}
