// Package room stands in for Slack: one thread, whose messages it signs and delivers as the Events API does.
package room

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// The room's one channel and thread.
const (
	Channel = "C0HELP"
	Thread  = "1700000000.000100"
)

// Room is a chat server with one app installed.
type Room struct {
	// Webhook is where the app takes events, Secret signs them, and Token lets it post.
	Webhook, Secret, Token string
	// Show gets each message that the app posts.
	Show func(text string)
}

// Mention returns the event of a person's message to the app.
func Mention(user, text string) []byte {
	event := map[string]string{"type": "app_mention", "user": user, "text": "<@U0REIN> " + text, "channel": Channel, "ts": "1700000001.000100", "thread_ts": Thread}
	body, _ := json.Marshal(map[string]any{"type": "event_callback", "team_id": "T0ACME", "event_id": "Ev" + rand.Text(), "event": event}) // strings always encode
	return body
}

// Deliver signs an event and sends it to the app, and returns the app's answer.
func (r *Room) Deliver(ctx context.Context, event []byte) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.Webhook, bytes.NewReader(event))
	if err != nil {
		return "", err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(r.Secret))
	mac.Write(append([]byte("v0:"+now+":"), event...))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Slack-Request-Timestamp", now)
	req.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the app answered %s", answer)
	}
	return string(bytes.TrimSpace(answer)), err
}

// ServeHTTP is chat.postMessage, which refuses with a 200 as Slack's does.
func (r *Room) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var message struct {
		Channel string `json:"channel"`
		Thread  string `json:"thread_ts"`
		Text    string `json:"text"`
	}
	answer := `{"ok":true}`
	switch err := json.UnmarshalRead(req.Body, &message); {
	case req.URL.Path != "/chat.postMessage":
		answer = `{"ok":false,"error":"unknown_method"}`
	case req.Header.Get("Authorization") != "Bearer "+r.Token:
		answer = `{"ok":false,"error":"invalid_auth"}`
	case err != nil || message.Channel != Channel || message.Thread != Thread:
		answer = `{"ok":false,"error":"channel_not_found"}`
	default:
		r.Show(message.Text)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, answer) // the app has gone, and will post again
}
