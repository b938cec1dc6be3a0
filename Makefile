.PHONY: build demo test lint chaos engine

build:
	go build -o bin/rein ./cmd/rein

# The embedded ClickHouse is downloaded once, into the user's cache folder.
engine: build
	bin/rein audit install

demo: engine
	bin/rein demo

# Tests start real servers and processes, so packages take turns, and the test cache cannot see what they build.
test: engine
	go test -count 1 -p 1 -timeout 15m ./...

chaos: engine
	REIN_CHAOS=full go test -count 1 -timeout 40m -v -run Chaos ./test/chaos

bin/golangci-lint: tools/go.mod tools/go.sum
	cd tools && GOWORK=off go build -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

lint: bin/golangci-lint
	bin/golangci-lint run ./...
	go vet ./...
