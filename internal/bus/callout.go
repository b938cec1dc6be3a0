package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// ClientAccount is the NATS account of clients. It imports only the edges.
const ClientAccount = "REIN_CLIENTS"

// ClientSession is how long a client stays connected before it must show its token again.
// Client libraries reconnect by themselves.
const ClientSession = time.Hour

// AdmitClients answers the NATS server's auth callout until stop is called.
// rights returns what a token may do, or why it may not connect.
func (c *Conn) AdmitClients(rights func(ctx context.Context, token string) (name string, r Rights, err error)) (stop func(), err error) {
	issuer, err := nkeys.FromSeed([]byte(c.cred.CalloutSeed))
	if err != nil {
		return nil, err
	}
	sub, err := c.nc.QueueSubscribe(CalloutSubject, "gateways", func(msg *nats.Msg) {
		request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
		if err != nil || msg.Subject != CalloutSubject {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		user := jwt.NewUserClaims(request.UserNkey)
		user.Audience, user.Expires = ClientAccount, time.Now().Add(ClientSession).Unix()
		var r Rights
		if user.Name, r, err = rights(ctx, request.ConnectOptions.Token); err == nil && (len(r.Publish) == 0 || len(r.Subscribe) == 0) {
			err = errors.New("no rights") // to NATS an empty list allows everything
		}
		user.Pub.Allow, user.Sub.Allow = r.Publish, r.Subscribe
		response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
		response.Audience = request.Server.ID
		if err == nil {
			response.Jwt, err = user.Encode(issuer)
		}
		if err != nil {
			response.Error = err.Error()
		}
		if signed, err := response.Encode(issuer); err == nil {
			_ = msg.Respond([]byte(signed)) // unanswered, the server refuses the client
		}
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, c.nc.FlushTimeout(requestTimeout)
}
