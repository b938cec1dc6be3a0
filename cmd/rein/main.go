// Command rein is the harness that lets a company put an AI agent in production.
package main

import (
	"os"

	"github.com/rein-harness/rein/internal/cli"
	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/sandbox"
)

func main() {
	sandbox.RunChild()
	engine.RunChild()
	os.Exit(cli.Main(os.Args[1:]))
}
