package bus

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/time/rate"

	"github.com/rein-harness/rein/internal/api"
)

// The NATS accounts of tokens. Each imports only its own edges, so not even a reply subject leads from one to the other.
const (
	ClientAccount = "REIN_CLIENTS"
	WorkerAccount = "REIN_WORKERS"
)

// calloutSubject is where the NATS server asks the gateway whether to admit a client.
const calloutSubject = "$SYS.REQ.USER.AUTH"

// pass says whose a connection is. The server keeps it as the connection's tag, and attaches it to each
// message. The client never sees it, and it is signed, so no header that a client writes can pass for one.
type pass struct {
	Token  api.Token `json:"token"`
	Server string    `json:"server"`
	Client uint64    `json:"client"`

	// refusals runs out when a client floods on regardless, and evicted is set then.
	refusals *rate.Limiter
	evicted  atomic.Bool
}

// callout answers one request of the server's. One that goes unanswered refuses the client.
func (d *Door) callout(msg *nats.Msg) {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
	if err != nil || msg.Subject != calloutSubject {
		return
	}
	// A token that waits for its issuer holds up no other.
	go func() {
		issuer, err := nkeys.FromSeed([]byte(d.cred.CalloutSeed))
		if err != nil {
			return
		}
		response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
		response.Audience = request.Server.ID
		if response.Jwt, err = d.login(request, issuer); err != nil {
			response.Error = err.Error()
		}
		if signed, err := response.Encode(issuer); err == nil {
			_ = msg.Respond([]byte(signed))
		}
	}()
}

func (d *Door) login(request *jwt.AuthorizationRequestClaims, issuer nkeys.KeyPair) (string, error) {
	ctx, cancel := context.WithTimeout(d.ctx, requestTimeout)
	defer cancel()
	t, err := d.keeper.Admit(ctx, request.ConnectOptions.Token)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(&pass{Token: t, Server: request.Server.ID, Client: request.ClientInformation.ID})
	if err != nil {
		return "", err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Tags = t.ID, jwt.TagList{base64.RawURLEncoding.EncodeToString(append(d.sign(body), body...))}
	if !t.Expires.IsZero() {
		user.Expires = t.Expires.Unix()
	}
	var r Rights
	user.Audience, r = tokenRights(t)
	user.Pub.Allow, user.Sub.Allow = r.Publish, r.Subscribe // never empty, which would allow everything
	return user.Encode(issuer)
}

func (d *Door) sign(body []byte) []byte {
	mac := hmac.New(sha256.New, []byte("client passes "+d.cred.CalloutSeed))
	mac.Write(body)
	return mac.Sum(nil)
}

// passOf returns the pass that the server attached to a message, or nil.
func (d *Door) passOf(msg *nats.Msg) *pass {
	var info struct {
		Tags []string `json:"tags"`
	}
	said := msg.Header.Values("Nats-Request-Info")
	if len(said) == 0 || json.Unmarshal([]byte(said[len(said)-1]), &info, jsontext.AllowInvalidUTF8(true)) != nil || len(info.Tags) != 1 {
		return nil
	}
	if p, ok := d.passes.Get(info.Tags[0]); ok {
		return p
	}
	p := &pass{refusals: rate.NewLimiter(maxRefusals/10, maxRefusals)}
	raw, err := base64.RawURLEncoding.DecodeString(info.Tags[0])
	if err != nil || len(raw) < sha256.Size || !hmac.Equal(raw[:sha256.Size], d.sign(raw[sha256.Size:])) || json.Unmarshal(raw[sha256.Size:], p) != nil {
		return nil
	}
	d.passes.Add(info.Tags[0], p)
	return p
}
