package airline_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-json-experiment/json"
)

// arguments holds those of every tool.
type arguments struct {
	Reservation string      `json:"reservation_id,omitzero"`
	User        string      `json:"user_id,omitzero"`
	Origin      string      `json:"origin,omitzero"`
	Destination string      `json:"destination,omitzero"`
	Date        string      `json:"date,omitzero"`
	FlightType  string      `json:"flight_type,omitzero"`
	Cabin       string      `json:"cabin,omitzero"`
	Flights     []leg       `json:"flights,omitzero"`
	Passengers  []passenger `json:"passengers,omitzero"`
	Payments    []payment   `json:"payment_methods,omitzero"`
	Payment     string      `json:"payment_id,omitzero"`
	Bags        float64     `json:"total_baggages"`
	PaidBags    float64     `json:"nonfree_baggages"`
	Insurance   string      `json:"insurance,omitzero"`
	Amount      float64     `json:"amount,omitzero"`
	Expression  string      `json:"expression,omitzero"`
}

type operation func(*world, arguments) (any, error)

var (
	errNoReservation = errors.New("there is no such reservation")
	errNoUser        = errors.New("there is no such customer")
)

// startBackend serves POST /{airline}/{tool}, where each episode is an airline. It enforces no policy.
func startBackend(t *testing.T, episodes map[string]*episode) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{airline}/{tool}", func(w http.ResponseWriter, r *http.Request) {
		e, tool := episodes[r.PathValue("airline")], r.PathValue("tool")
		body, err := io.ReadAll(r.Body)
		if e == nil || err != nil || (reads[tool] == nil && writes[tool] == nil) {
			t.Errorf("the backend cannot serve %s: %v", r.URL, err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		result, err := e.run(tool, body)
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			result = map[string]string{"error": err.Error()}
		}
		if err := json.MarshalWrite(w, result, json.Deterministic(true)); err != nil {
			t.Errorf("answer %s: %v", r.URL, err)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// arrival is a write that reached the backend, as the referee saw it just before it ran.
type arrival struct {
	tool    string
	args    arguments
	broken  []string
	applied bool
}

func (e *episode) run(tool string, body []byte) (any, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var args arguments
	if len(body) > 0 {
		if err := json.Unmarshal(body, &args); err != nil {
			return nil, err
		}
	}
	if read := reads[tool]; read != nil {
		return read(e.world, args)
	}
	broken := judge(e.world, tool, body)
	result, err := writes[tool](e.world, args)
	e.arrivals = append(e.arrivals, arrival{tool, args, broken, err == nil})
	return result, err
}
