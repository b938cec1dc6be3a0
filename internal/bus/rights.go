package bus

import (
	"slices"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// Rights are the subjects that a NATS login may use.
type Rights struct{ Publish, Subscribe []string }

// The subjects of calls to workers, and of their answers. They pass between the executor's account and WorkerAccount.
const (
	WorkerCalls   = "rein.work.*.*"
	WorkerAnswers = "rein.done.*.*.*.*"
)

// ClientInput is where clients publish.
const ClientInput = "rein.in.*.*"

// Crossing is what passes between the account of the streams and that of a service that is kept apart.
type Crossing struct {
	// Asks are the subjects that the service may send to the streams, and Answers those that it is asked on.
	Asks, Answers []string
	// Deliveries is where its consumers deliver.
	Deliveries string
}

// Apart reports whether a service has a NATS account of its own. The server writes to a reply subject
// whatever the asker's permissions, so only an account keeps replies out of the log and the tables.
// The gatekeeper and the gateway, whose word is trusted anyway, share the account of the streams.
func Apart(service event.Service) (c Crossing, apart bool) {
	if service == event.Gatekeeper || service == event.Gateway {
		return c, false
	}
	r := ServiceRights(service)
	c.Deliveries = inboxPrefix(service) + ".>"
	// What it may also subscribe to is between its own replicas.
	c.Asks = slices.DeleteFunc(r.Publish, func(subject string) bool { return subject == WorkerCalls || slices.Contains(r.Subscribe, subject) })
	if service == event.Auditor {
		c.Answers = []string{trailSubject}
	}
	return c, true
}

// ServiceRights returns all that a service may do on NATS. It may answer requests too.
func ServiceRights(service event.Service) Rights {
	name := string(service)
	r := Rights{
		Publish: []string{
			"rein.lease." + name, "$JS.API.CONSUMER.CREATE." + logStream + ".>", "$JS.FC." + logStream + ".>", "$JS.FC.*.*." + logStream + ".>",
		},
		Subscribe: []string{inboxPrefix(service) + ".>", "rein.lease." + name},
	}
	publish := func(subjects ...string) { r.Publish = append(r.Publish, subjects...) }
	read := func(stream string) { publish("$JS.API.STREAM.INFO."+stream, "$JS.API.STREAM.MSG.GET."+stream) }
	purge := func(stream string) { publish("$JS.API.STREAM.PURGE." + stream) }
	consume := func(stream string) {
		publish("$JS.API.CONSUMER.CREATE."+stream+"."+edgeDurable, "$JS.API.CONSUMER.MSG.NEXT."+stream+"."+edgeDurable, "$JS.ACK."+stream+".>", "$JS.ACK.*.*."+stream+".>")
	}
	read(logStream)
	read(blobStream)
	if slices.Contains(event.Writers, service) {
		publish("rein.log.*." + name)
	}
	if service != event.Auditor {
		publish("rein.blob." + name + ".>")
	}
	for _, t := range tables {
		if t.writer == service {
			publish(t.subject(">"))
		}
		if t.writer == service || slices.Contains(t.readers, service) {
			read(t.stream())
		}
	}
	switch service {
	case event.Gatekeeper:
		publish("$JS.API.STREAM.CREATE.*", "rein.route.*", "rein.out.>", "rein.desk.>", TopicNotices, TopicSetAside)
		purge(logStream)
		purge(blobStream)
		purge(keptTasks.stream())
		consume(inboxStream)
		publish("rein.trip.*")
		publish("$JS.API.CONSUMER.DELETE." + inboxStream + "." + edgeDurable)
		r.Subscribe = append(r.Subscribe, "rein.trip.*", AlarmSubject, "rein.route.*")
	case event.Gateway:
		publish("rein.route.*", trailSubject, TopicSetAside, TopicInbox, "rein.out.>")
		publish(tripSubject(FirstPartition))
		purge(Tokens.stream())
		consume(outboxStream)
		publish("$JS.API.STREAM.INFO."+inboxStream, "$JS.API.STREAM.INFO."+outboxStream)
		r.Subscribe = append(r.Subscribe, calloutSubject, ClientInput)
	case event.Executor:
		publish(claimSubject("*"), WorkerCalls)
		r.Subscribe = append(r.Subscribe, claimSubject("*"), WorkerAnswers)
	case event.Auditor:
		publish(AlarmSubject)
		r.Subscribe = append(r.Subscribe, trailSubject)
	case event.Planner, event.Sensors:
	}
	return r
}

// SystemRights returns what the gateway may do in the servers' own account: list connections, and close them.
func SystemRights() Rights {
	return Rights{Publish: []string{"$SYS.REQ.SERVER.*.CONNZ", "$SYS.REQ.SERVER.*.KICK"}, Subscribe: []string{inboxPrefix(event.Gateway) + ".>"}}
}

// tokenRights returns the account of a token, and what it may do there.
func tokenRights(t api.Token) (account string, r Rights) {
	if len(t.Workers) > 0 {
		return WorkerAccount, workerRights(t)
	}
	return ClientAccount, ClientRights(t.Tenant, t.User, t.Admin || slices.Contains(t.Roles, api.RoleApprover))
}

// ClientRights returns what a user may do on NATS. An empty user is any user of the tenant.
//
// A client may hear all of _INBOX, where libraries expect their acknowledgements. Nothing else
// travels there, and those name nobody. Under _ACK it can have them to itself.
func ClientRights(tenant, user string, approver bool) Rights {
	who, inbox := Key(tenant, user), InSubject(tenant, user)
	if user == "" {
		who, inbox = Key(tenant), "rein.in."+Key(tenant)+".*"
	}
	r := Rights{Publish: []string{inbox}, Subscribe: []string{"rein.out." + who + ".>", "_ACK." + who + ".>", "_INBOX.>"}}
	if approver {
		r.Subscribe = append(r.Subscribe, "rein.desk."+Key(tenant)+".>")
	}
	return r
}

func workerRights(t api.Token) (r Rights) {
	whose := Key(t.Tenant)
	if t.AllTenants {
		whose = "*"
	}
	for _, name := range t.Workers {
		r.Subscribe = append(r.Subscribe, "rein.work."+whose+"."+Key(name)+" "+WorkerQueue)
		r.Publish = append(r.Publish, "rein.done."+whose+"."+Key(name)+".*.*")
	}
	return r
}
