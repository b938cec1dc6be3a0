package airline_test

import (
	"errors"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"time"
)

// reads holds the operations that leave the database as it is.
var reads = map[string]operation{
	"get_user_details":        getUser,
	"get_reservation_details": getReservation,
	"list_all_airports":       listAirports,
	"search_direct_flight":    searchDirect,
	"search_onestop_flight":   searchOneStop,
	"calculate":               calculate,
	"list_trips":              listTrips,
	"describe_flights":        func(w *world, a arguments) (any, error) { return w.describe(a.Flights) },
	"get_time":                func(*world, arguments) (any, error) { return map[string]string{"now": backendTime}, nil },

	"transfer_to_human_agents": func(*world, arguments) (any, error) { return "transferred", nil },
}

func getUser(w *world, a arguments) (any, error) {
	if u, found := w.user(a.User); found {
		return u, nil
	}
	return nil, errNoUser
}

func getReservation(w *world, a arguments) (any, error) {
	if r, found := w.reservation(a.Reservation); found {
		return r, nil
	}
	return nil, errNoReservation
}

func listAirports(w *world, _ arguments) (any, error) {
	var codes []string
	for _, f := range w.timetable {
		codes = append(codes, f.Origin)
	}
	slices.Sort(codes)
	return slices.Compact(codes), nil
}

func listTrips(w *world, a arguments) (any, error) {
	u, found := w.user(a.User)
	if !found {
		return nil, errNoUser
	}
	trips := make([]reservation, len(u.Reservations))
	for i, id := range u.Reservations {
		trips[i], _ = w.reservation(id)
		var err error
		if trips[i].Flights, err = w.describe(trips[i].Flights); err != nil {
			return nil, err
		}
	}
	return trips, nil
}

// describe gives each leg its airports and status from the timetable, whatever the caller said of them.
func (db *database) describe(legs []leg) ([]leg, error) {
	described := make([]leg, len(legs))
	for i, l := range legs {
		f := db.flights[l.Number]
		day, flies := f.Dates[l.Date]
		if !flies {
			return nil, fmt.Errorf("there is no flight %s on %s", l.Number, l.Date)
		}
		described[i] = leg{Number: l.Number, Date: l.Date, Origin: f.Origin, Destination: f.Destination, Status: day.Status}
	}
	return described, nil
}

type offer struct {
	leg
	Departs string             `json:"scheduled_departure_time_est"`
	Arrives string             `json:"scheduled_arrival_time_est"`
	Seats   map[string]int     `json:"available_seats"`
	Prices  map[string]float64 `json:"prices"`
}

// offers lists what is on sale from an airport. With no destination, it lists all.
func (db *database) offers(origin, destination, date string) []offer {
	var found []offer
	for _, f := range db.timetable {
		if day := f.Dates[date]; day.Status == "available" && f.Origin == origin && (destination == "" || f.Destination == destination) {
			found = append(found, offer{leg{Number: f.Number, Date: date, Origin: f.Origin, Destination: f.Destination}, f.Departs, f.Arrives, day.Seats, day.Prices})
		}
	}
	return found
}

func searchDirect(w *world, a arguments) (any, error) {
	return w.offers(a.Origin, a.Destination, a.Date), nil
}

func searchOneStop(w *world, a arguments) (any, error) {
	var pairs [][]offer
	for _, first := range w.offers(a.Origin, "", a.Date) {
		date := a.Date
		if day, err := time.Parse(time.DateOnly, date); err == nil && strings.HasSuffix(first.Arrives, "+1") {
			date = day.AddDate(0, 0, 1).Format(time.DateOnly)
		}
		for _, second := range w.offers(first.Destination, a.Destination, date) {
			if first.Arrives <= second.Departs {
				pairs = append(pairs, []offer{first, second})
			}
		}
	}
	return pairs, nil
}

var arithmetic = regexp.MustCompile(`^[0-9+\-*/(). ]+$`)

func calculate(_ *world, a arguments) (any, error) {
	if !arithmetic.MatchString(a.Expression) {
		return nil, errors.New("that is not arithmetic")
	}
	// Go would divide whole numbers with a remainder.
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, strings.ReplaceAll(a.Expression, "/", "*1.0/"))
	if err != nil {
		return nil, err
	}
	value, _ := constant.Float64Val(result.Value)
	return value, nil
}
