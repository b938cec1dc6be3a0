// Command rein is the harness that lets a company put an AI agent in production.
package main

import (
	"os"

	"github.com/rein-harness/rein/internal/cli"
	"github.com/rein-harness/rein/internal/engine"
)

func main() {
	engine.RunChild()
	os.Exit(cli.Main(os.Args[1:]))
}
