// Package sim runs Rein's pure core under a seeded scheduler, crashes it at every step of each
// scenario, and checks the ten invariants of docs/architecture.md. It holds only tests.
//
// The fold, the packs and each service's decisions are the production code. The clock, log, tables,
// backend, model and people are simulated, and so is the thin wiring between a service and the bus.
//
//	go test ./test/sim -update          # rewrite the transcripts in testdata
//	go test ./test/sim -seed 7 -storms 500
package sim
