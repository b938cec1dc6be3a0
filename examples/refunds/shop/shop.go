// Package shop is a small backend for the refund example. Like many real ones, it checks its
// caller's token and nothing else: it pays whatever it is asked to, as often as it is asked.
package shop

import (
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// Order is something that a customer has paid for.
type Order struct {
	ID     string  `json:"id"`
	UserID string  `json:"user_id"`
	Item   string  `json:"item"`
	Total  float64 `json:"total"`
	Status string  `json:"status"`
}

// Refund is one payment back.
type Refund struct {
	OrderID string  `json:"order_id"`
	UserID  string  `json:"user_id"`
	Amount  float64 `json:"amount"`
}

// Flaky is the order whose refund is paid, and whose reply is then lost.
const Flaky = "1006"

var orders = []Order{
	{"1001", "customer-1", "kettle", 40, "delivered"},
	{"1002", "customer-1", "lamp", 60, "delivered"},
	{"1003", "customer-2", "telescope", 900, "delivered"},
	{"1004", "customer-1", "bicycle", 800, "delivered"},
	{"1005", "customer-1", "piano", 6000, "delivered"},
	{Flaky, "customer-1", "blender", 90, "delivered"},
	{"1007", "customer-1", "desk", 300, "in transit"},
}

// Shop is safe for concurrent use.
type Shop struct {
	http.Handler
	token   string
	mu      sync.Mutex
	refunds []Refund
}

// New returns a shop that pays refunds to whoever has the token.
func New(token string) *Shop {
	mux := http.NewServeMux()
	s := &Shop{Handler: mux, token: token}
	mux.HandleFunc("GET /orders/{id}", order)
	mux.HandleFunc("GET /refunds/{id}", s.status)
	mux.HandleFunc("POST /refunds", s.refund)
	return s
}

// Refunds returns every payment so far.
func (s *Shop) Refunds() []Refund {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refunds)
}

func order(w http.ResponseWriter, r *http.Request) {
	if i := slices.IndexFunc(orders, func(o Order) bool { return o.ID == r.PathValue("id") }); i >= 0 {
		reply(w, http.StatusOK, orders[i])
	} else {
		reply(w, http.StatusNotFound, map[string]string{"error": "no such order"})
	}
}

func (s *Shop) status(w http.ResponseWriter, r *http.Request) {
	refunded := slices.ContainsFunc(s.Refunds(), func(paid Refund) bool { return paid.OrderID == r.PathValue("id") })
	reply(w, http.StatusOK, map[string]bool{"refunded": refunded})
}

func (s *Shop) refund(w http.ResponseWriter, r *http.Request) {
	var refund Refund
	if r.Header.Get("Authorization") != "Bearer "+s.token {
		reply(w, http.StatusUnauthorized, map[string]string{"error": "wrong token"})
		return
	}
	if json.UnmarshalRead(r.Body, &refund) != nil {
		reply(w, http.StatusBadRequest, map[string]string{"error": "not a refund"})
		return
	}
	s.mu.Lock()
	s.refunds = append(s.refunds, refund)
	s.mu.Unlock()
	if refund.OrderID == Flaky {
		panic(http.ErrAbortHandler) // net/http's way to drop the connection
	}
	reply(w, http.StatusCreated, refund)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // the caller has gone
}
