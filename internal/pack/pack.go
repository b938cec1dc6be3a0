// Package pack is the stored format of the log: signed, hash-chained batches of events.
// It does no I/O.
package pack

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// Version is the stored format's version.
const Version = "1"

// ContentType is the CloudEvents JSON batch format, which a pack's body follows.
const ContentType = "application/cloudevents-batch+json"

// The message headers of a pack.
const (
	headerVersion   = "Rein-Pack"
	headerEpoch     = "Rein-Epoch"
	headerNumber    = "Rein-Number"
	headerPrev      = "Rein-Prev"
	headerKey       = "Rein-Key"
	HeaderSignature = "Rein-Signature"
)

// maxDepth leaves room for a body's own levels under the decoder's limit of 10,000.
const maxDepth = 9990

// ErrNewerFormat marks a pack that only a later version of Rein can read.
var ErrNewerFormat = errors.New("the pack has a format that this version of Rein cannot read")

// Pack is one commit of one service to one partition. Once sealed it must not be changed.
type Pack struct {
	Partition int
	Service   event.Service
	// Epoch rises with each new owner, and Number with each pack of the subject.
	Epoch, Number uint64
	Prev, Hash    event.Hash
	Certificate   string
	Generation    int
	Signature     []byte
	Events        []*event.Event
	// Payloads holds the salted hash of each event's payload, and Hashes the events' own hashes, end to end.
	Payloads []event.Hash
	Hashes   []byte
}

// Commit is a pack at its place in the log.
type Commit struct {
	*Pack
	Seq uint64
}

// Subject is where a service's packs for a partition are published.
func Subject(partition int, service event.Service) string {
	return "rein.log." + strconv.Itoa(partition) + "." + string(service)
}

// Encode seals events that are committed together, and returns them as part of a pack's body.
func Encode(by event.Service, events []*event.Event) ([]byte, error) {
	var part []byte
	for i, e := range events {
		if !event.MayWrite(by, e.Data) {
			return nil, fmt.Errorf("the %s may not write %s", by, e.Type)
		}
		if err := e.Seal(by); err != nil {
			return nil, err
		}
		if !event.Within(e.Raw, maxDepth) {
			return nil, fmt.Errorf("encode %s: it nests so deeply that no reader could open its pack", e.Type)
		}
		// The payload was hashed as it is, so the encoder must not respell its strings.
		encoded, err := json.Marshal(e, jsontext.PreserveRawStrings(true))
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", e.Type, err)
		}
		if i == 0 {
			part = encoded
		} else {
			part = append(append(part, ','), encoded...)
		}
	}
	return part, nil
}

// Body joins parts from Encode into a pack's body.
func Body(parts [][]byte) []byte {
	size := 2
	for _, part := range parts {
		size += len(part) + 1
	}
	body := append(make([]byte, 0, size), '[')
	for i, part := range parts {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, part...)
	}
	return append(body, ']')
}

// Seal makes the pack that follows head, from events that Encode has sealed.
func Seal(signer keys.Signer, partition int, epoch uint64, head Head, events []*event.Event) *Pack {
	p := &Pack{
		Partition: partition, Service: signer.Service, Epoch: epoch, Number: head.Number + 1, Prev: head.Hash,
		Certificate: signer.Certificate, Generation: signer.Generation, Events: events,
	}
	p.digest()
	p.Signature = signer.Sign(p.Hash)
	return p
}

func (p *Pack) digest() {
	p.Payloads, p.Hashes = make([]event.Hash, len(p.Events)), make([]byte, 0, sha256.Size*len(p.Events))
	for i, e := range p.Events {
		p.Payloads[i] = e.PayloadHash()
		sum := e.Hash(p.Payloads[i])
		p.Hashes = append(p.Hashes, sum[:]...)
	}
	p.Hash = p.Sum()
}

// Sum is what a pack's signature covers. It needs the events' hashes, and not the events.
func (p *Pack) Sum() (sum event.Hash) {
	b := append(make([]byte, 0, 128), "rein pack "+Version+"\x00"+Subject(p.Partition, p.Service)+"\x00"...)
	b = binary.BigEndian.AppendUint64(b, p.Epoch)
	b = binary.BigEndian.AppendUint64(b, p.Number)
	h := sha256.New()
	h.Write(append(b, p.Prev[:]...))
	h.Write(p.Hashes)
	h.Sum(sum[:0])
	return sum
}

// Header returns the message headers that go with the pack's body.
func (p *Pack) Header() map[string][]string {
	return map[string][]string{
		"Content-Type":  {ContentType},
		headerVersion:   {Version},
		headerEpoch:     {strconv.FormatUint(p.Epoch, 10)},
		headerNumber:    {strconv.FormatUint(p.Number, 10)},
		headerPrev:      {hex.EncodeToString(p.Prev[:])},
		headerKey:       {p.Certificate},
		HeaderSignature: {base64.RawURLEncoding.EncodeToString(p.Signature)},
	}
}

// Open decodes and verifies a message from a service's subject.
// Events that are malformed, or not that service's to write, stay in the pack but are set aside.
func Open(v *keys.Verifier, partition int, service event.Service, header func(string) string, body []byte) (*Pack, error) {
	if version := header(headerVersion); version == "" {
		return nil, errors.New("not a pack")
	} else if version != Version {
		return nil, ErrNewerFormat
	}
	epoch, err1 := strconv.ParseUint(header(headerEpoch), 10, 64)
	number, err2 := strconv.ParseUint(header(headerNumber), 10, 64)
	prev, err3 := hex.DecodeString(header(headerPrev))
	signature, err4 := base64.RawURLEncoding.DecodeString(header(HeaderSignature))
	if errors.Join(err1, err2, err3, err4) != nil || len(prev) != sha256.Size {
		return nil, errors.New("the pack's headers are malformed")
	}
	p := &Pack{
		Partition: partition, Service: service, Epoch: epoch, Number: number, Prev: event.Hash(prev),
		Certificate: header(headerKey), Signature: signature,
	}
	var events []event.Event
	if json.Unmarshal(body, &events) != nil {
		return nil, errors.New("the body is not a batch of events")
	}
	for i := range events {
		// The hash covers neither the zone nor anything finer than a microsecond.
		events[i].Time = events[i].Time.UTC().Truncate(time.Microsecond)
		p.Events = append(p.Events, &events[i])
	}
	p.digest()
	var err error
	if p.Generation, err = v.Verify(service, p.Certificate, p.Hash, p.Signature); err != nil {
		return nil, err
	}
	for _, e := range p.Events {
		e.Open(service)
	}
	return p, nil
}
