// Command talk is a chat room in a terminal, for trying the helpdesk agent without Slack.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/rein-harness/rein/examples/chat/room"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:7440", "the address at which Rein posts its replies")
	rein := flag.String("rein", "http://127.0.0.1:7420", "Rein's address")
	flag.Parse()
	r := &room.Room{
		Webhook: *rein + "/v1/inbound/helpdesk/slack", Secret: os.Getenv("SLACK_SIGNING_SECRET"), Token: os.Getenv("SLACK_BOT_TOKEN"),
		Show: func(text string) { fmt.Printf("\n%s\n\n", text) },
	}
	if r.Secret == "" || r.Token == "" {
		log.Fatal("set SLACK_SIGNING_SECRET and SLACK_BOT_TOKEN to the values that Rein has")
	}
	go func() {
		log.Fatal((&http.Server{Addr: *listen, Handler: r, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
	}()
	fmt.Println("Type a message to the helpdesk.")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		answer, err := r.Deliver(context.Background(), room.Mention("U0YOU", lines.Text()))
		if err != nil {
			answer = err.Error()
		}
		fmt.Println(" ", answer)
	}
}
