package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/inbound"
	"github.com/rein-harness/rein/internal/manifest"
)

// maxDeliveries of a notice, five minutes apart, span about a day.
const maxDeliveries = 300

// SendWebhooks delivers notices of holds and escalations, and replies to inbound webhooks, at least once each, until ctx ends.
// It then stays until none is on its way: `rein run` stops its system just as the last notice is
// made, and the next start may be days off.
func (g *Gateway) SendWebhooks(ctx context.Context) error {
	const quiet, longest = 500 * time.Millisecond, 5 * time.Second
	var sending atomic.Int64
	sends, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		defer stop()
		for waited := time.Duration(0); g.agents.Notifies() && waited < longest && (waited == 0 || sending.Load() > 0); waited += quiet {
			time.Sleep(quiet)
		}
	})()
	return edge.Consume(sends, g.conn.Edge(), bus.TopicNotices, g.conn.Logger(), func(m *message.Message) error {
		sending.Add(1)
		defer sending.Add(-1)
		agent, err := g.agents.Agent(m.Context(), m.Metadata.Get(api.MetaAgentVersion))
		if errors.Is(err, catalog.ErrUnavailable) {
			return edge.Hopeless{Err: err}
		} else if err != nil {
			return err
		}
		id := m.Metadata.Get(api.MetaNoticeID)
		deliveries, _ := strconv.Atoi(m.Metadata.Get(bus.MetaDeliveries))
		if name := m.Metadata.Get(inbound.MetaName); name != "" {
			err = g.postBack(m.Context(), agent.Inbound[name].Reply, id, m.Payload, deliveries > 1)
		} else {
			err = post(m.Context(), agent.Webhook, id, m.Payload)
		}
		if err == nil || m.Context().Err() != nil {
			return err
		}
		if deliveries&(deliveries-1) == 0 && m.Metadata.Get("Rein-Logged") == "" {
			m.Metadata.Set("Rein-Logged", "yes")
			g.conn.Logger().Warn("a webhook failed, and will be sent again", "agent", agent.Name, "error", err)
		}
		if deliveries >= maxDeliveries {
			return edge.Hopeless{Err: err}
		}
		return err
	})
}

// post signs a notice as Standard Webhooks specifies. Its errors never hold the address or the secret.
func post(ctx context.Context, hook *manifest.Webhook, id string, body []byte) error {
	address, err1 := hook.URL.Resolve()
	secret, err2 := hook.Secret.Resolve()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	signer, err := inbound.StandardSigner(secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s does not give a URL", hook.URL)
	}
	req.Header.Set("Content-Type", edge.ContentType)
	req.Header.Set(webhooks.HeaderWebhookID, id)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	_, err = send(req, hook.URL)
	return err
}

// postBack posts a task's answer to where its request came from.
func (g *Gateway) postBack(ctx context.Context, reply *manifest.Reply, id string, stored []byte, again bool) error {
	var letter inbound.Letter
	if err := json.Unmarshal(stored, &letter); err != nil {
		return err
	}
	// Sent late, word of a hold would follow the answer.
	if again && letter.Status == event.Held {
		if it, err := g.conn.Find(ctx, letter.Key); err == nil && it.Status != event.Held {
			return nil
		}
	}
	req, err := reply.Request(ctx, letter.Args, id)
	if err != nil {
		return err
	}
	answer, err := send(req, reply.URL)
	if err != nil {
		return err
	}
	if why := inbound.Declined(reply, answer); why != "" {
		return fmt.Errorf("%s answered %.100q", reply.URL, manifest.Concealer(reply.Templates()...).Replace(why))
	}
	return nil
}

// send returns the start of a 2xx answer. Its errors name the address as the manifest does.
func send(req *http.Request, address manifest.Template) ([]byte, error) {
	ctx, cancel := context.WithTimeout(req.Context(), 10*time.Second)
	defer cancel()
	// A transport follows no redirect, so a request goes nowhere but to the manifest's address.
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("%s gave no answer", address)
	}
	defer func() { _ = resp.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status says whether it was taken
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s answered %d", address, resp.StatusCode)
	}
	return answer, nil
}
