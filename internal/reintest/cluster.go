package reintest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// ClusterOptions say how to start a cluster.
type ClusterOptions struct {
	// Servers counts the NATS servers, and Replicas the processes of each service.
	Servers, Replicas, Partitions int
	// Audit adds ClickHouse and the auditor.
	Audit bool
	// Manifests are paths.
	Manifests []string
	Env       []string
	// Args holds more flags for each service.
	Args map[event.Service][]string
	// Binary is the rein to run, if not the one that Main built.
	Binary string
}

// Cluster is NATS servers with TLS and Rein's accounts, and a `rein serve` process for each replica.
type Cluster struct {
	ClusterOptions
	Access
	NATS       []*Server
	ClickHouse *ClickHouse
	Services   map[event.Service][]*Replica
	t          testing.TB
}

// NewCluster starts the servers, and no service.
func NewCluster(t testing.TB, opts ClusterOptions) *Cluster {
	t.Helper()
	opts.Binary = cmp.Or(opts.Binary, Binary)
	c := &Cluster{ClusterOptions: opts, Access: Access{Keys: keys.Folder(t.TempDir())}, Services: map[event.Service][]*Replica{}, t: t}
	c.KeysCommand("init")
	c.NATS, c.CA = startServers(t, opts.Servers, c.KeysCommand("nats-config"))
	var urls []string
	for _, s := range c.NATS {
		urls = append(urls, "tls://"+s.Addr)
	}
	if c.URL = strings.Join(urls, ","); opts.Audit {
		c.ClickHouse = StartClickHouse(t)
	}
	return c
}

// StartCluster returns once every replica is ready, and the partitions are spread.
func StartCluster(t testing.TB, opts ClusterOptions) *Cluster {
	t.Helper()
	c := NewCluster(t, opts)
	for _, service := range event.Services {
		for i := 0; i < opts.Replicas && (opts.Audit || service != event.Auditor); i++ {
			c.Add(service)
		}
	}
	c.AwaitReady()
	return c
}

// KeysCommand runs `rein keys` on the cluster's keys, and returns what it prints.
func (c *Cluster) KeysCommand(args ...string) string {
	c.t.Helper()
	out, err := exec.Command(c.Binary, slices.Concat([]string{"keys"}, args, []string{"--keys", string(c.Keys)})...).Output() //nolint:gosec // the test's own program
	Must(c.t, err)
	return string(out)
}

// AwaitReady waits until each running replica is ready, and those of each writer own even shares of the partitions.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	for service, all := range c.Services {
		replicas := slices.DeleteFunc(slices.Clone(all), func(r *Replica) bool { return r.retired })
		for _, r := range replicas {
			r.AwaitReady()
		}
		if !slices.Contains(event.Writers, service) || len(replicas) == 0 {
			continue
		}
		Eventually(c.t, "the partitions of the "+string(service)+" are spread", func() bool {
			sum, even := 0, c.Partitions/len(replicas)
			for _, r := range replicas {
				owned := r.Owned()
				if sum += owned; owned != even && owned != even+1 {
					return false
				}
			}
			return sum == c.Partitions
		})
	}
}

// Admin returns the administrator's client at the first gateway.
func (c *Cluster) Admin() *Client {
	c.t.Helper()
	return &Client{client.Client{URL: c.Services[event.Gateway][0].HTTP, Token: c.Credential(c.t, event.Gateway).AdminToken}, c.t}
}

// Replica is one `rein serve` process.
type Replica struct {
	*Process
	Service event.Service
	HTTP    string
	// Links lead to each NATS server.
	Links   []*Link
	args    []string
	retired bool
	cluster *Cluster
}

// Add starts a replica with a copy of its own key file as that is now, and no other.
func (c *Cluster) Add(service event.Service) *Replica {
	c.t.Helper()
	name, addr := string(service)+".json", FreeAddr(c.t)
	key, err := os.ReadFile(filepath.Join(string(c.Keys), name)) //nolint:gosec // the test's own folder
	Must(c.t, err)
	r := &Replica{Service: service, HTTP: "http://" + addr, cluster: c}
	var urls []string
	for _, s := range c.NATS {
		link := NewLink(c.t, s.Addr)
		r.Links, urls = append(r.Links, link), append(urls, "tls://"+link.Addr)
	}
	r.args = append([]string{
		"serve", string(service), "--data", c.t.TempDir(), "--keys", filepath.Dir(File(c.t, name, string(key))), "--listen", addr,
		"--nats", strings.Join(urls, ","), "--nats-ca", c.CA, "--partitions", strconv.Itoa(c.Partitions),
	}, c.Args[service]...)
	if service == event.Auditor {
		r.args = append(r.args, "--clickhouse", c.ClickHouse.DSN)
	}
	for _, path := range c.Manifests {
		if service == event.Gateway {
			r.args = append(r.args, "-f", path)
		}
	}
	c.Services[service] = append(c.Services[service], r)
	r.Start()
	return r
}

// Start starts the replica again, at the same address, and does not wait for it.
func (r *Replica) Start() {
	r.cluster.t.Helper()
	r.Process, r.retired = Start(r.cluster.t, r.cluster.Env, r.cluster.Binary, r.args...), false
}

// Kill is kill -9. The cluster no longer counts on the replica.
func (r *Replica) Kill() {
	r.retired = true
	r.Process.Kill()
}

// Stop sends SIGTERM and returns the exit code. The cluster no longer counts on the replica.
func (r *Replica) Stop() int {
	r.retired = true
	return r.Process.Stop()
}

// AwaitReady waits until /readyz says so.
func (r *Replica) AwaitReady() {
	t := r.cluster.t
	t.Helper()
	Eventually(t, "the "+string(r.Service)+" is ready", func() bool {
		if r.Exited() {
			t.Fatalf("the %s ended by itself: %s", r.Service, r.Output())
		}
		status, _ := r.Get("/readyz")
		return status == http.StatusOK
	})
}

// Owned counts the partitions that a writer's replica owns.
func (r *Replica) Owned() int {
	_, metrics := r.Get("/metrics")
	_, rest, _ := strings.Cut(metrics, `rein_partitions_owned{service="`+string(r.Service)+`"} `)
	value, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(value) // absent until it has owned one
	return n
}

// Get returns the status and body of a page. The status is 0 if the replica does not answer.
func (r *Replica) Get(path string) (status int, body string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.HTTP+path, nil) // the address is well formed
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = resp.Body.Close() }()
	raw, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(raw)
}
