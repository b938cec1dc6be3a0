package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/rein-harness/rein/internal/manifest"
)

// defaultTimeout bounds an attempt where the spec does not.
const defaultTimeout = 5 * time.Minute

// protocol is one provider's wire format. It is safe for concurrent use.
type protocol interface {
	request(req *Request) ([]byte, error)
	// post returns the response, if there was one, even along with an error.
	post(ctx context.Context, body []byte) (*http.Response, error)
	// adapt reports whether a refusal of body has taught the protocol to ask in another way.
	adapt(body []byte, refusal string) bool
	reader(d *draft) reader
}

// reader fills a draft from one reply.
type reader interface {
	// read takes a whole reply, or one event of a stream.
	read(data []byte) error
	// close completes the draft.
	close()
}

// remote makes one attempt at a provider.
type remote struct {
	*endpoint
	protocol protocol
	price    *manifest.Price
}

func (r *remote) Turn(ctx context.Context, req *Request) (*Reply, error) {
	began, timeout := time.Now(), cmp.Or(r.spec.Timeout, defaultTimeout)
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var d draft
	sent, failure := r.exchange(attempt, req, &d)
	switch {
	case failure == nil:
		failure = d.refusal()
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case attempt.Err() != nil:
		failure = &Error{Class: Unavailable, Reason: fmt.Sprintf("the model gave no complete reply within %s", timeout)}
	}
	if failure != nil {
		// Concealing comes first: a value that was cut in two would no longer be found.
		failure.Reason = clip(r.names.Replace(r.withoutSecrets(failure.Reason)), maxReasonBytes)
		failure.Usage = d.tokens.priced(r.price)
		return nil, failure
	}

	// Some servers name a turn with calls "tool_calls" even when the limit ended it.
	if limit := r.outputLimit(req); len(d.calls) > 0 && limit > 0 && d.tokens.output == limit {
		d.finish = finishLength
	}
	reply := d.reply()
	reply.Turn.Provider, reply.Turn.Asked, reply.Turn.Params = r.spec.Provider, string(r.spec.Name), Params(r.spec, req)
	reply.Turn.Model = cmp.Or(clip(r.withoutSecrets(d.model), maxNameBytes), string(r.spec.Name))
	reply.Turn.Echo = d.echo.seal(r.mark)
	reply.Turn.Usage = d.tokens.orEstimated(sent, d.size).priced(r.price)
	reply.Turn.DurationMS = float64(time.Since(began).Microseconds()) / 1e3
	return &reply, nil
}

// maxAdaptations is the number of things that a protocol can learn from a refusal.
const maxAdaptations = 2

func (r *remote) exchange(ctx context.Context, req *Request, d *draft) (sent int, failure *Error) {
	for adapted := 0; ; adapted++ {
		body, err := r.protocol.request(req)
		if err != nil {
			// The encoder's own error can quote the transcript.
			return 0, &Error{Class: BadRequest, Reason: "the request holds JSON that is not valid"}
		}
		failure = r.send(ctx, body, d)
		if failure == nil || failure.Class != BadRequest || d.size > 0 || adapted == maxAdaptations || !r.protocol.adapt(body, failure.Reason) {
			return len(body), failure
		}
		*d = draft{}
	}
}

func (r *remote) send(ctx context.Context, body []byte, d *draft) *Error {
	res, err := r.protocol.post(ctx, body)
	if res == nil {
		return lost(err)
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode >= http.StatusMultipleChoices {
		return refused(res)
	}
	if err == nil {
		into := r.protocol.reader(d)
		err = readBody(res.Body, into, d)
		into.close()
	}
	if err == nil {
		return nil
	}
	if failure, classified := errors.AsType[*Error](err); classified {
		return failure
	}
	return lost(err)
}

// readBody goes by the first byte, because servers ignore "stream" and proxies mislabel what they pass on.
func readBody(body io.Reader, into reader, d *draft) error {
	buffered := bufio.NewReader(body)
	for {
		first, _, err := buffered.ReadRune()
		if errors.Is(err, io.EOF) {
			return &Error{Class: Unavailable, Reason: "the reply is empty"}
		} else if err != nil {
			return err
		}
		if strings.ContainsRune(" \t\r\n\ufeff", first) {
			continue
		}
		_ = buffered.UnreadRune() // cannot fail right after a read
		if first == '{' {
			return readWhole(buffered, into)
		}
		return readStream(buffered, into, d)
	}
}

func readWhole(body io.Reader, into reader) error {
	data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(body), 4*maxContentBytes))
	if err != nil {
		return err
	}
	return into.read(data)
}

func readStream(body io.Reader, into reader, d *draft) error {
	// The decoder drops a last event that no blank line follows.
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(body, strings.NewReader("\n\n")))})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			break
		}
		if events.Event().Type == "error" {
			return classify(0, data)
		}
		if len(data) == 0 || events.Event().Type == "ping" {
			continue
		}
		if err := into.read(data); err != nil {
			return cmp.Or(events.Err(), err)
		}
		if d.size > maxContentBytes {
			return tooLong()
		}
		if len(d.calls) > maxCalls {
			return tooManyCalls()
		}
	}
	if err := events.Err(); err != nil {
		return err
	}
	if d.finish == "" {
		return &Error{Class: Unavailable, Reason: "the reply ended before the model finished its turn"}
	}
	return nil
}

// lenient lets a fault inside one call's arguments through, to be that call's flaw alone.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func decode(data []byte, into any) error {
	if json.Unmarshal(data, into, lenient) != nil {
		return notProtocol()
	}
	return nil
}
