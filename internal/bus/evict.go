package bus

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

const (
	// rollCallEvery is how often every connection is checked, for the sake of a server that was cut off during a revocation.
	rollCallEvery = 30 * time.Second
	rollPage      = 500
	everyone      = "-"
)

func (d *Door) openSystem(ctx context.Context) (err error) {
	login := d.cred
	login.NATSSeed = d.cred.SystemSeed()
	if d.system, err = d.join(ctx, login); err != nil {
		return fmt.Errorf("connect the gateway to the system account of NATS: %w", err)
	}
	d.rolls = inboxPrefix(event.Gateway) + "." + event.NewID("") + "."
	if _, err = d.system.nc.Subscribe(d.rolls+"*", func(msg *nats.Msg) { go d.readRoll(msg) }); err != nil {
		return err
	}
	go func() {
		for wait.For(d.ctx, rollCallEvery) == nil {
			d.callRoll("PING", everyone, 0)
		}
	}()
	return nil
}

// Evict closes a revoked token's connections, on every server.
func (d *Door) Evict(id string) {
	if d.system == nil {
		return
	}
	go func() {
		// It looks again for a connection that was being admitted just then.
		for pause := 250 * time.Millisecond; pause < rollCallEvery; pause *= 2 {
			if d.callRoll("PING", id, 0); wait.For(d.ctx, pause) != nil {
				return
			}
		}
	}()
}

// callRoll asks a server, or with PING all of them, for the connections of a token.
func (d *Door) callRoll(server, id string, offset int) {
	user := strings.TrimPrefix(id, everyone)
	ask := fmt.Appendf(nil, `{"auth":true,"user":%q,"offset":%d,"limit":%d}`, user, offset, rollPage)
	_ = d.system.nc.PublishRequest("$SYS.REQ.SERVER."+server+".CONNZ", d.rolls+id, ask) // it is asked again
}

func (d *Door) readRoll(msg *nats.Msg) {
	var roll struct {
		Data struct {
			Server      string `json:"server_id"`
			Offset      int    `json:"offset"`
			Connections []struct {
				Client uint64 `json:"cid"`
				Name   string `json:"authorized_user"`
			} `json:"connections"`
		} `json:"data"`
	}
	if json.Unmarshal(msg.Data, &roll, jsontext.AllowInvalidUTF8(true)) != nil {
		return
	}
	stay := 0
	for _, c := range roll.Data.Connections {
		if d.keeper.Ended(d.ctx, c.Name) {
			d.kick(roll.Data.Server, c.Client)
		} else {
			stay++
		}
	}
	if len(roll.Data.Connections) == rollPage {
		d.callRoll(roll.Data.Server, strings.TrimPrefix(msg.Subject, d.rolls), roll.Data.Offset+stay)
	}
}

func (d *Door) kick(server string, client uint64) {
	// The server ignores a request that has no reply subject.
	_ = d.system.nc.PublishRequest("$SYS.REQ.SERVER."+server+".KICK", d.rolls+"kick.done", fmt.Appendf(nil, `{"cid":%d}`, client))
}
