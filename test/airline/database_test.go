// Package airline_test replays recorded airline support episodes through Rein.
package airline_test

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/reintest"
)

// backendTime is the moment at which every episode takes place.
const backendTime = "2024-05-15T15:00:00"

type reservation struct {
	ID          string      `json:"reservation_id"`
	User        string      `json:"user_id"`
	Origin      string      `json:"origin"`
	Destination string      `json:"destination"`
	FlightType  string      `json:"flight_type"`
	Cabin       string      `json:"cabin"`
	Flights     []leg       `json:"flights"`
	Passengers  []passenger `json:"passengers"`
	Payments    []payment   `json:"payment_history"`
	Created     string      `json:"created_at"`
	Bags        int         `json:"total_baggages"`
	PaidBags    int         `json:"nonfree_baggages"`
	Insurance   string      `json:"insurance"`
	Status      string      `json:"status,omitempty"`
}

type leg struct {
	Number      string  `json:"flight_number"`
	Date        string  `json:"date"`
	Origin      string  `json:"origin,omitempty"`
	Destination string  `json:"destination,omitempty"`
	Price       float64 `json:"price,omitzero"`
	Status      string  `json:"status,omitempty"`
}

type passenger struct {
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Born      string `json:"dob"`
}

type payment struct {
	ID     string  `json:"payment_id"`
	Amount float64 `json:"amount"`
}

type user struct {
	Name         map[string]string        `json:"name"`
	Born         string                   `json:"dob"`
	Saved        []passenger              `json:"saved_passengers"`
	Methods      map[string]paymentMethod `json:"payment_methods"`
	Membership   string                   `json:"membership"`
	Reservations []string                 `json:"reservations"`
}

type paymentMethod struct {
	Source  string  `json:"source"`
	Balance float64 `json:"amount,omitzero"`
}

type flight struct {
	Number      string               `json:"flight_number"`
	Origin      string               `json:"origin"`
	Destination string               `json:"destination"`
	Departs     string               `json:"scheduled_departure_time_est"`
	Arrives     string               `json:"scheduled_arrival_time_est"`
	Dates       map[string]departure `json:"dates"`
}

type departure struct {
	Status string             `json:"status"`
	Seats  map[string]int     `json:"available_seats"`
	Prices map[string]float64 `json:"prices"`
}

// database is what every episode starts from. Nothing changes it.
type database struct {
	reservations map[string]reservation
	users        map[string]user
	flights      map[string]flight
	// timetable holds the flights in the order of their numbers.
	timetable []flight
}

func dataFile(t *testing.T, name string) string {
	t.Helper()
	return reintest.Shared(t, "data/tau-bench/airline/"+name)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse[T any](t *testing.T, data []byte) T {
	t.Helper()
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func loadDatabase(t *testing.T) *database {
	t.Helper()
	db := &database{
		reservations: parse[map[string]reservation](t, read(t, dataFile(t, "reservations.json"))),
		users:        parse[map[string]user](t, read(t, dataFile(t, "users.json"))),
		flights:      parse[map[string]flight](t, read(t, dataFile(t, "flights.json"))),
	}
	for _, number := range slices.Sorted(maps.Keys(db.flights)) {
		db.timetable = append(db.timetable, db.flights[number])
	}
	return db
}

// world is one episode's database: its own changes, over the shared one.
type world struct {
	*database
	changedReservations map[string]reservation
	changedUsers        map[string]user
}

func newWorld(db *database) *world {
	return &world{db, map[string]reservation{}, map[string]user{}}
}

// reservation returns a copy that the caller may change.
func (w *world) reservation(id string) (reservation, bool) {
	r, found := w.changedReservations[id]
	if !found {
		r, found = w.reservations[id]
	}
	r.Flights, r.Payments = slices.Clone(r.Flights), slices.Clone(r.Payments)
	return r, found
}

// user returns a copy that the caller may change.
func (w *world) user(id string) (user, bool) {
	u, found := w.changedUsers[id]
	if !found {
		u, found = w.users[id]
	}
	u.Methods, u.Reservations = maps.Clone(u.Methods), slices.Clone(u.Reservations)
	return u, found
}
