// Package broker configures NATS for Rein, and runs the embedded server.
package broker

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// Accounts returns the part of a NATS server's configuration that keeps the services, and the
// clients, apart. It holds no secret. The embedded server reads the very same text.
func Accounts(credentials []keys.Credential) (string, error) {
	var users, exports, imports, others, logins strings.Builder
	var issuer, system string
	var borrowers []string
	for _, c := range credentials {
		login, err := keys.Public(c.NATSSeed)
		if err == nil && c.CalloutSeed != "" {
			issuer, err = keys.Public(c.CalloutSeed)
		}
		if err == nil && c.Service == event.Gateway {
			system, err = keys.Public(c.SystemSeed())
		}
		if err != nil {
			return "", fmt.Errorf("the %s's credential: %w", c.Service, err)
		}
		fmt.Fprintf(&logins, "      %s\n", login)
		member := userOf(c.Service, login, bus.ServiceRights(c.Service))
		crossing, apart := bus.Apart(c.Service)
		if !apart {
			users.WriteString(member)
			continue
		}
		account := "REIN_" + strings.ToUpper(string(c.Service))
		borrowers = append(borrowers, account)
		var asks, answers strings.Builder
		// Without this import the server would answer every JetStream request itself, to say that the account has none.
		for _, subject := range append(crossing.Asks, "$JS.API.INFO") {
			fmt.Fprintf(&asks, "      {service: {account: REIN, subject: %q}}\n", subject)
		}
		for _, subject := range crossing.Answers {
			fmt.Fprintf(&answers, "{service: %q, accounts: [REIN]}, ", subject)
			fmt.Fprintf(&imports, "      {service: {account: %s, subject: %q}}\n", account, subject)
		}
		if c.Service == event.Executor {
			fmt.Fprintf(&asks, "      {stream: {account: %s, subject: %q}}\n", bus.WorkerAccount, bus.WorkerAnswers)
			fmt.Fprintf(&answers, "{stream: %q, accounts: [%s]}, ", bus.WorkerCalls, bus.WorkerAccount)
			fmt.Fprintf(&others, workers, bus.WorkerAccount, account, bus.WorkerCalls, bus.WorkerAnswers)
		}
		fmt.Fprintf(&exports, "      {stream: %q, accounts: [%s]}\n", crossing.Deliveries, account)
		fmt.Fprintf(&others, ownAccount, account, member, crossing.Deliveries, asks.String(), strings.TrimSuffix(answers.String(), ", "))
	}
	// Each account imports only its own part of these.
	for _, subject := range []string{"$JS.API.>", "$JS.FC.>", "rein.log.>", "rein.blob.>", "rein.table.>", bus.AlarmSubject} {
		fmt.Fprintf(&exports, "      {service: %q, accounts: [%s]}\n", subject, strings.Join(borrowers, ", "))
	}
	fmt.Fprintf(&logins, "      %s\n", system)
	fmt.Fprintf(&others, systemAccount, userOf(event.Gateway, system, bus.SystemRights()))
	return fmt.Sprintf(accounts, users.String(), bus.ClientAccount, issuer, logins.String(), exports.String(), imports.String(), others.String()), nil
}

func userOf(service event.Service, login string, rights bus.Rights) string {
	return fmt.Sprintf(user, service, login, list(rights.Publish), list(rights.Subscribe))
}

func list(subjects []string) string {
	var b strings.Builder
	for _, subject := range subjects {
		b.WriteString("\n            " + strconv.Quote(subject))
	}
	return b.String()
}

const user = `      { # %s
        nkey: %s
        permissions: {
          publish: [%s
          ]
          subscribe: [%s
          ]
          allow_responses: {max: 1, expires: "2m"}
        }
      }
`

const ownAccount = `  %s {
    users: [
%s    ]
    imports: [
      {stream: {account: REIN, subject: %q}}
%s    ]
    exports: [%s]
  }
`

const workers = `  %s {
    imports: [{stream: {account: %[2]s, subject: %[3]q}}]
    exports: [{stream: %[4]q, accounts: [%[2]s]}]
  }
`

const systemAccount = `  "$SYS" { # from here the gateway closes the connections of revoked tokens
    users: [
%s    ]
  }
`

const accounts = `# Rein's accounts. Include this file in each NATS server's configuration, beside
#   jetstream { store_dir: DIR, sync_interval: always }
# Without sync_interval, a power cut loses what was acknowledged.
accounts {
  REIN {
    jetstream: enabled
    users: [
%[1]s    ]
    exports: [
      {service: "rein.in.*.*", accounts: [%[2]s]}
      {stream: "rein.out.>", accounts: [%[2]s]}
      {stream: "rein.desk.>", accounts: [%[2]s]}
%[5]s    ]
    imports: [
%[6]s    ]
  }
%[7]s  %[2]s {
    imports: [
      {service: {account: REIN, subject: "rein.in.*.*"}, share: true} # the gateway is told who sent each message
      {stream: {account: REIN, subject: "rein.out.>"}}
      {stream: {account: REIN, subject: "rein.desk.>"}}
    ]
  }
}

# The gateway checks each client's token, and gives it the subjects of its user.
max_control_line: 32KB # an OIDC token can be long
authorization {
  auth_callout {
    issuer: %[3]s
    account: REIN
    auth_users: [
%[4]s    ]
  }
}
`
