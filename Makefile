.PHONY: build demo test lint lint-go lint-python lint-node chaos engine tools prometheus lock

# As releases are built. One setting for everything also means one compilation of everything.
export CGO_ENABLED := 0

build:
	go build -o bin/rein ./cmd/rein

# The embedded ClickHouse is downloaded once, into the user's cache folder.
engine: build
	bin/rein audit install

demo: engine
	bin/rein demo

# Tests start real servers and processes, so packages take turns, and the test cache cannot see what they build.
test: engine tools
	REIN_TEST_BINARY=$(CURDIR)/bin/rein go test -count 1 -p 1 -timeout 15m ./...

chaos: engine
	REIN_CHAOS=full go test -count 1 -timeout 40m -v -run Chaos ./test/chaos

# One Python environment and one set of Node tools serve every test and linter.
PYTHON_TOOLS := .venv/requirements.txt
NODE_TOOLS := node_modules/go.mod

tools: $(PYTHON_TOOLS) $(NODE_TOOLS)

$(PYTHON_TOOLS): tools/requirements.txt
	python3 -m venv .venv
	.venv/bin/pip install --quiet --no-deps --no-compile -r $<
	cp $< $@

# Some packages ship Go files, which a go.mod keeps out of ./...
$(NODE_TOOLS): package-lock.json
	npm ci --ignore-scripts
	echo 'module node_modules' > $@

# For test/monitoring, where Prometheus is not on the PATH. Debian's package is unpacked, so that no service starts.
prometheus:
	mkdir -p bin/deb
	cd bin/deb && apt-get download prometheus && dpkg-deb -x prometheus_*.deb .
	cd bin/deb && (test -e usr/bin/promtool || (apt-get download promtool && dpkg-deb -x promtool_*.deb .))
	mv bin/deb/usr/bin/prometheus bin/deb/usr/bin/promtool bin/
	rm -r bin/deb

# After a change to tools/requirements.in or package.json.
lock:
	python3 -m venv .venv
	.venv/bin/pip install --quiet uv
	.venv/bin/uv pip compile --quiet --system-certs --universal --python-version 3.10 --no-annotate \
		--custom-compile-command 'make lock' tools/requirements.in -o tools/requirements.txt
	npm install --ignore-scripts --package-lock-only

bin/golangci-lint: tools/go.mod tools/go.sum
	cd tools && GOWORK=off go build -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

lint: lint-go lint-python lint-node

lint-go: bin/golangci-lint
	bin/golangci-lint run ./...
	go vet ./...

lint-python: $(PYTHON_TOOLS)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

lint-node: $(NODE_TOOLS)
	node_modules/.bin/eslint --max-warnings 0
	node_modules/.bin/tsc --noEmit -p clients/typescript
	node_modules/.bin/tsc -p services/gateway/console
