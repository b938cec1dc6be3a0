package airline_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

var seed = flag.Uint64("seed", 1, "seed of the generated writes")

// The recording breaks only some of the rules, on a few dozen reservations. These writes range
// over the whole database, and each episode's writes build on those before them.
func TestManifestAndRefereeAgreeOnGeneratedWrites(t *testing.T) {
	const customers, tasksEach, writesEach = 200, 3, 4
	db := loadDatabase(t)
	g := generator{db, rand.New(rand.NewPCG(*seed, 0))}
	pools := g.pools()
	episodes := map[string]*episode{}
	for i := range customers {
		e := &episode{name: fmt.Sprint("generated", i), world: newWorld(db)}
		for range tasksEach {
			r, next := pick(g, pick(g, pools...)...), &task{input: "Please see to my trip.", answer: closingAnswer}
			for range writesEach {
				tool, args := g.write(r)
				encoded, err := json.Marshal(args, json.Deterministic(true))
				if err != nil {
					t.Fatal(err)
				}
				next.calls = append(next.calls, &call{tool: tool, args: string(encoded)})
			}
			e.tasks = append(e.tasks, next)
		}
		episodes[e.name] = e
	}

	counts := replay(t, episodes)
	for tool, rules := range map[string][]string{
		"book_reservation":              {"too_many_passengers", "payment_method_counts", "bags_undercharged"},
		"update_reservation_baggages":   {"bags_removed", "bags_undercharged", "certificate_for_change"},
		"update_reservation_flights":    {"modify_basic_economy", "route_changed", "certificate_for_change"},
		"update_reservation_passengers": {"passenger_count_changed"},
		"cancel_reservation":            {"cancel_flown", "cancel_ineligible"},
		"send_certificate":              {"certificate_unsupported"},
	} {
		// Each rule must be the only one broken now and then, and so must none.
		for _, rule := range append(rules, "") {
			if verdict := tool + " [" + rule + "]"; counts[verdict] < 3 {
				t.Errorf("only %d writes were %s", counts[verdict], verdict)
			}
		}
	}
}

type generator struct {
	*database
	*rand.Rand
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

// pools groups the reservations so that the rare kinds come up as often as the rest.
func (g generator) pools() [][]reservation {
	var all, disrupted, recent, upcoming []reservation
	for _, id := range slices.Sorted(maps.Keys(g.reservations)) {
		r := g.reservations[id]
		all = append(all, r)
		switch {
		case g.has(r, "cancelled") || g.has(r, "delayed") || g.has(r, "flying"):
			disrupted = append(disrupted, r)
		case r.Created >= "2024-05-14T09":
			recent = append(recent, r)
		case !g.has(r, "landed"):
			upcoming = append(upcoming, r)
		}
	}
	return [][]reservation{all, disrupted, recent, upcoming}
}

func (g generator) write(r reservation) (tool string, args map[string]any) {
	id := r.ID
	if g.IntN(20) == 0 {
		id = "HATHAT" // it exists only once the episode has booked a trip
	}
	switch g.IntN(6) {
	case 0:
		return "book_reservation", g.booking(r)
	case 1:
		return "update_reservation_flights", map[string]any{
			"reservation_id": id, "cabin": pick(g, r.Cabin, pick(g, cabins...)), "flights": g.itinerary(r), "payment_id": g.method(r),
		}
	case 2:
		bags := max(0, r.Bags+g.IntN(6)-1)
		return "update_reservation_baggages", map[string]any{
			"reservation_id": id, "total_baggages": bags, "nonfree_baggages": g.IntN(bags+2) - g.IntN(2), "payment_id": g.method(r),
		}
	case 3:
		return "update_reservation_passengers", map[string]any{"reservation_id": id, "passengers": party(r, len(r.Passengers)+pick(g, -1, 0, 0, 1))}
	case 4:
		return "cancel_reservation", map[string]any{"reservation_id": id}
	default:
		return "send_certificate", map[string]any{"user_id": r.User, "amount": pick(g, 50, 100, 100, 50.5) * float64(pick(g, len(r.Passengers), len(r.Passengers), 1+g.IntN(4)))}
	}
}

func party(r reservation, size int) []passenger { return slices.Repeat(r.Passengers[:1], size) }

func (g generator) method(r reservation) string {
	return pick(g, slices.Sorted(maps.Keys(g.users[r.User].Methods))...)
}

func (g generator) date() string { return fmt.Sprint("2024-05-", 16+g.IntN(15)) }

func (g generator) itinerary(r reservation) []leg {
	legs := slices.Clone(r.Flights)
	i := g.IntN(len(legs))
	switch g.IntN(8) {
	case 0, 1:
		legs[i].Date = g.date()
	case 2:
		// The leg still claims its old airports, which a rule must not believe.
		legs[i].Number = pick(g, g.timetable...).Number
	case 3:
		legs = slices.Delete(legs, i, i+1)
	case 4:
		slices.Reverse(legs)
	case 5:
		legs = append(legs, leg{Number: pick(g, pick(g, g.timetable...).Number, legs[i].Number, "HAT000"), Date: g.date()})
	}
	return legs
}

func (g generator) booking(r reservation) map[string]any {
	f, date, cabin := pick(g, g.timetable...), g.date(), pick(g, cabins...)
	travellers := 1 + g.IntN(6)
	// Near a whole number of bags each, where the allowances lie.
	paid := g.IntN(3)
	bags := paid + travellers*g.IntN(4) + pick(g, 0, 0, 0, 1)
	payments := []payment{{g.method(r), f.Dates[date].Prices[cabin]*float64(travellers) + float64(bagFee*paid)}}
	extra := pick(g, "gift_card_", "gift_card_", "credit_card_", "certificate_")
	for i := range pick(g, 0, 0, 0, 1, 2, 3, 4) {
		payments = append(payments, payment{ID: fmt.Sprint(extra, i)})
	}
	return map[string]any{
		"user_id": r.User, "origin": f.Origin, "destination": f.Destination, "flight_type": "one_way", "cabin": cabin,
		"flights": []leg{{Number: f.Number, Date: date}}, "passengers": party(r, travellers), "payment_methods": payments,
		"total_baggages": bags, "nonfree_baggages": paid, "insurance": "no",
	}
}
