package reintest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/examples/refunds"
)

// OrderTotal is what every order cost.
const OrderTotal = 9000

// Payment is one refund that the shop was asked for.
type Payment struct {
	Order  string `json:"order_id"`
	User   string `json:"user_id"`
	Amount int    `json:"amount"`
	// Key is the request's Idempotency-Key, which the shop records and otherwise ignores.
	Key string `json:"-"`
}

// Teller handles one request for a refund. It calls pay or not, and returns the status to
// answer with, or 0 to drop the connection.
type Teller func(p Payment, pay func()) (status int)

// Shop is a backend with no idempotency, and a stand-in model, for the refund example.
// It has every order named USER.ANYTHING.
type Shop struct {
	// Env points the example's variables at it.
	Env    []string
	teller Teller

	mu       sync.Mutex
	payments []Payment
	refunded map[string]bool
}

// NewShop starts a shop. With no teller it pays and says so.
func NewShop(t testing.TB, teller Teller) *Shop {
	if teller == nil {
		teller = func(_ Payment, pay func()) int { pay(); return http.StatusCreated }
	}
	s := &Shop{teller: teller, refunded: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := strings.Cut(r.PathValue("id"), ".")
		reply(w, http.StatusOK, object{"id": r.PathValue("id"), "user_id": user, "total": OrderTotal, "status": "delivered"})
	})
	mux.HandleFunc("GET /refunds/{id}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, object{"refunded": s.Refunded(r.PathValue("id"))})
	})
	mux.HandleFunc("POST /refunds", s.refund)
	mux.HandleFunc("POST /v1/chat/completions", standIn)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.Env = []string{"SHOP_URL=" + server.URL, "SHOP_TOKEN=token", "MODEL=stand-in", "MODEL_URL=" + server.URL + "/v1", "MODEL_KEY=key"}
	return s
}

// Payments returns every payment so far.
func (s *Shop) Payments() []Payment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.payments)
}

// Refunded reports whether an order has been paid back.
func (s *Shop) Refunded(order string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refunded[order]
}

func (s *Shop) refund(w http.ResponseWriter, r *http.Request) {
	p := Payment{Key: r.Header.Get("Idempotency-Key")}
	if json.UnmarshalRead(r.Body, &p) != nil {
		reply(w, http.StatusBadRequest, object{"error": "not a refund"})
		return
	}
	status := s.teller(p, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.payments, s.refunded[p.Order] = append(s.payments, p), true
	})
	if status == 0 {
		panic(http.ErrAbortHandler) // net/http's way to drop the connection
	}
	reply(w, status, p)
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // the caller has gone
}

// Refund asks the stand-in model for a refund.
func Refund(order string, amount int) Submission {
	return Submission{Agent: "refunds", Input: fmt.Sprint("refund ", order, " ", amount)}
}

// standIn is a model of bad habits: it asks again after a failure or an unknown outcome, and always claims success.
// Each turn costs $0.0015 at the example's price.
func standIn(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages []struct {
			Role    string `json:"role"`
			Content any    `json:"content"`
		} `json:"messages"`
	}
	var order, last string
	var amount, calls int
	err := json.UnmarshalRead(r.Body, &req)
	for _, m := range req.Messages {
		text, _ := m.Content.(string)
		// A request shares its message with the harness's note on the one before.
		if at := strings.LastIndex(text, "refund "); m.Role == "user" && at >= 0 {
			_, err = fmt.Sscanf(text[at:], "refund %s %d", &order, &amount)
			calls = 0
		} else if m.Role == "tool" {
			calls, last = calls+1, text
		}
	}
	if err != nil || order == "" {
		reply(w, http.StatusBadRequest, object{"error": "the stand-in only refunds"})
		return
	}
	choice := object{"finish_reason": "stop", "message": object{"role": "assistant", "content": "Your refund is on its way."}}
	if calls == 0 || calls == 1 && (strings.HasPrefix(last, `{"status":"failed"`) || strings.HasPrefix(last, `{"status":"unknown"`)) {
		function := object{"name": "submit_refund", "arguments": fmt.Sprintf(`{"order_id":%q,"amount":%d}`, order, amount)}
		call := object{"id": "call_" + strconv.Itoa(calls), "type": "function", "function": function}
		choice = object{"finish_reason": "tool_calls", "message": object{"role": "assistant", "tool_calls": []object{call}}}
	}
	reply(w, http.StatusOK, object{"model": "stand-in", "choices": []object{choice}, "usage": object{"prompt_tokens": 1000, "completion_tokens": 25}})
}

// RefundManifest returns the path of the refund example, with a short time to settle and more top-level keys.
func RefundManifest(t testing.TB, more string) string {
	t.Helper()
	text := refunds.Manifest
	for old, changed := range map[string]string{"happened: result.refunded}": "happened: result.refunded, settle: 3s}", "timeout: 10s": "timeout: 60s"} {
		if !strings.Contains(text, old) {
			t.Fatalf("the refund example no longer has %q", old)
		}
		text = strings.Replace(text, old, changed, 1)
	}
	return File(t, "harness.yaml", text+"\n"+more)
}
