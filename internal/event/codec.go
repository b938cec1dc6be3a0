package event

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON is one encoded JSON value. Numbers keep the digits that they came with.
type JSON = jsontext.Value

// Hash is a SHA-256 digest.
type Hash = [sha256.Size]byte

// Marshal encodes v. Text that is not UTF-8 is mended, so that no backend's bytes can stall a task.
func Marshal(v any) (JSON, error) {
	return json.Marshal(v, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// Text encodes s as a JSON string.
func Text(s string) JSON {
	quoted, _ := jsontext.AppendQuote(nil, s) // the only error is invalid UTF-8, which it mends
	return quoted
}

// Seal gives the event its id, source, salt and encoded payload.
func (e *Event) Seal(by Service) error {
	raw, err := Marshal(e.Data)
	if err != nil {
		return fmt.Errorf("encode %s: %w", e.Type, err)
	}
	var salt [12]byte
	_, _ = rand.Read(salt[:]) // never fails
	e.ID, e.Source, e.Salt, e.Raw = NewID("evt_"), by.Source(), base64.RawURLEncoding.EncodeToString(salt[:]), raw
	return nil
}

// Open decodes Raw into Data, for an event that by signed.
// An event that is malformed, or not for by to write, gets a Problem and no Data.
func (e *Event) Open(by Service) {
	e.Data, e.Problem = nil, ""
	kind, known := logged[e.Type]
	if !known {
		e.Problem = "unknown event type"
		return
	}
	data := kind.payload()
	// The decoder's own error can quote the payload, which must not reach a log.
	if json.Unmarshal(e.Raw, data) != nil {
		e.Problem = "the data does not match the event's schema"
		return
	}
	if e.Source != by.Source() || !MayWrite(by, data) {
		e.Problem = fmt.Sprintf("the %s may not write this event", by)
		return
	}
	e.Data = data
}

// PayloadHash is the salted hash of the payload.
func (e *Event) PayloadHash() Hash {
	h := sha256.New()
	h.Write(appendField(nil, e.Salt))
	h.Write(e.Raw)
	var sum Hash
	h.Sum(sum[:0])
	return sum
}

// Hash covers the attributes and the payload's hash, so it can be checked after the payload is erased.
func (e *Event) Hash(payload Hash) Hash {
	b := make([]byte, 0, 512)
	for _, s := range [...]string{e.SpecVersion, e.ID, e.Source, string(e.Type), e.Task, e.Tenant, e.User, e.Conversation, e.Agent, e.AgentVersion, e.Action} {
		b = appendField(b, s)
	}
	b = binary.AppendVarint(b, e.Time.UnixMicro())
	return sha256.Sum256(append(b, payload[:]...))
}

func appendField(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// Within reports whether a valid value nests no deeper than depth.
func Within(value JSON, depth int) bool {
	if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= depth {
		return true
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value)); dec.StackDepth() <= depth; {
		if _, err := dec.ReadToken(); err != nil {
			return true
		}
	}
	return false
}
