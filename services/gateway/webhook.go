package gateway

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/manifest"
)

// maxDeliveries of a notice, five minutes apart, span about a day.
const maxDeliveries = 300

// SendWebhooks delivers notices of holds and escalations, at least once each, until ctx ends.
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
		if err = post(m.Context(), agent.Webhook, m.Metadata.Get(api.MetaNoticeID), m.Payload); err == nil || m.Context().Err() != nil {
			return err
		}
		deliveries, _ := strconv.Atoi(m.Metadata.Get(bus.MetaDeliveries))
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
	if !strings.HasPrefix(secret, "whsec_") {
		secret = base64.StdEncoding.EncodeToString([]byte(secret))
	}
	signer, err := webhooks.NewWebhook(secret)
	if err != nil || secret == "" {
		return errors.New("the webhook's secret is empty, or starts with whsec_ and is not base64")
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s does not give a URL", hook.URL)
	}
	req.Header.Set("Content-Type", edge.ContentType)
	req.Header.Set(webhooks.HeaderWebhookID, id)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	// A transport follows no redirect, so a notice goes nowhere but to the manifest's address.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("%s gave no answer", hook.URL)
	}
	defer func() { _ = resp.Body.Close() }()
	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // so that the connection can be used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d", hook.URL, resp.StatusCode)
	}
	return nil
}
