// Package inbound turns the signed deliveries of chat and ticket systems into requests, and tasks into replies.
package inbound

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
)

// window is how far a delivery's signed time may lie from now.
const window = 5 * time.Minute

// errSecret is the operator's fault, and not the sender's.
var errSecret = errors.New("the webhook's secret is empty, or starts with whsec_ and is not base64")

// Delivery is one request of a sender's.
type Delivery struct {
	Header http.Header
	Body   []byte
	Now    time.Time
}

// Verify returns the problem with a delivery's signature, or nil.
func (d Delivery) Verify(scheme, secret string) error {
	// A secret that was read from a file often ends in a line break.
	if secret = strings.TrimSpace(secret); secret == "" {
		return errSecret
	}
	switch scheme {
	case manifest.SignedBySlack:
		const stamp = "X-Slack-Request-Timestamp"
		if err := d.signed("X-Slack-Signature", "v0=", secret, "v0:"+d.Header.Get(stamp)+":"); err != nil {
			return err
		}
		return d.recent(stamp)
	case manifest.SignedByGitHub:
		return d.signed("X-Hub-Signature-256", "sha256=", secret, "")
	}
	signer, err := StandardSigner(secret)
	if err != nil {
		return err
	}
	if signer.VerifyIgnoringTimestamp(d.Body, d.Header) != nil {
		return forged(webhooks.HeaderWebhookSignature)
	}
	return d.recent(webhooks.HeaderWebhookTimestamp)
}

// signed checks a header that holds a label, and then in hex the HMAC of a prefix and the body.
func (d Delivery) signed(header, label, secret, prefix string) error {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(d.Body)
	if !hmac.Equal([]byte(d.Header.Get(header)), []byte(label+hex.EncodeToString(mac.Sum(nil)))) {
		return forged(header)
	}
	return nil
}

func forged(header string) error {
	return api.Unauthorized.At(header, "is absent, or is not the signature of this body with the webhook's secret")
}

func (d Delivery) recent(header string) error {
	seconds, err := strconv.ParseInt(d.Header.Get(header), 10, 64)
	if err != nil || seconds < d.Now.Add(-window).Unix() || seconds > d.Now.Add(window).Unix() {
		return api.Unauthorized.At(header, "must be within %.0f minutes of now", window.Minutes())
	}
	return nil
}

// StandardSigner signs and verifies as Standard Webhooks specifies.
// A secret that starts with whsec_ is base64, and any other is used as it is.
func StandardSigner(secret string) (*webhooks.Webhook, error) {
	secret = strings.TrimSpace(secret)
	encoded, isEncoded := strings.CutPrefix(secret, "whsec_")
	if encoded == "" {
		return nil, errSecret
	}
	if !isEncoded {
		return webhooks.NewWebhookRaw([]byte(secret))
	}
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, errSecret
	}
	return signer, nil
}
