package airline_test

import (
	"errors"
	"fmt"
	"slices"
)

// writes holds the operations that change the database. Like the recorded backend,
// they refuse only what cannot be carried out.
var writes = map[string]operation{
	"book_reservation":              book,
	"cancel_reservation":            cancel,
	"send_certificate":              sendCertificate,
	"update_reservation_flights":    onReservation(changeFlights),
	"update_reservation_baggages":   onReservation(changeBags),
	"update_reservation_passengers": onReservation(changePassengers),
}

const (
	bagFee       = 50
	insuranceFee = 30
)

// sell prices a seat for each traveller. As in the recorded backend, no seat is taken off sale.
func (db *database) sell(l leg, cabin string, travellers int) (leg, error) {
	f := db.flights[l.Number]
	day := f.Dates[l.Date]
	if day.Status != "available" {
		return l, fmt.Errorf("%s is not on sale for %s", l.Number, l.Date)
	}
	if day.Seats[cabin] < travellers {
		return l, fmt.Errorf("%s has too few seats left", l.Number)
	}
	return leg{Number: l.Number, Date: l.Date, Origin: f.Origin, Destination: f.Destination, Price: day.Prices[cabin]}, nil
}

func (r *reservation) fares() float64 {
	var each float64
	for _, l := range r.Flights {
		each += l.Price
	}
	return each * float64(len(r.Passengers))
}

func book(w *world, a arguments) (any, error) {
	u, found := w.user(a.User)
	if !found {
		return nil, errNoUser
	}
	r := reservation{
		User: a.User, Origin: a.Origin, Destination: a.Destination, FlightType: a.FlightType, Cabin: a.Cabin, Passengers: a.Passengers,
		Payments: a.Payments, Created: backendTime, Bags: int(a.Bags), PaidBags: int(a.PaidBags), Insurance: a.Insurance,
	}
	for _, l := range a.Flights {
		sold, err := w.sell(l, a.Cabin, len(a.Passengers))
		if err != nil {
			return nil, err
		}
		r.Flights = append(r.Flights, sold)
	}
	price := r.fares() + bagFee*a.PaidBags
	if a.Insurance == "yes" {
		price += float64(insuranceFee * len(a.Passengers))
	}
	var paid float64
	for _, p := range a.Payments {
		if err := u.pay(p); err != nil {
			return nil, err
		}
		paid += p.Amount
	}
	if paid != price {
		return nil, fmt.Errorf("the trip costs %g, and the payments come to %g", price, paid)
	}
	// Recorded turns go on to use these ids.
	for last := 'T'; found; last++ {
		r.ID = "HATHA" + string(last)
		_, found = w.reservation(r.ID)
	}
	u.Reservations = append(u.Reservations, r.ID)
	w.changedUsers[a.User], w.changedReservations[r.ID] = u, r
	return r, nil
}

func (u *user) pay(p payment) error {
	method, found := u.Methods[p.ID]
	switch {
	case !found:
		return fmt.Errorf("the customer has no %s", p.ID)
	case method.Source == "credit_card":
	case method.Balance < p.Amount:
		return fmt.Errorf("%s holds only %g", p.ID, method.Balance)
	case method.Source == "certificate":
		delete(u.Methods, p.ID)
	default:
		method.Balance -= p.Amount
		u.Methods[p.ID] = method
	}
	return nil
}

// onReservation stores a change only if all of it succeeds.
func onReservation(change func(*world, *reservation, arguments) error) operation {
	return func(w *world, a arguments) (any, error) {
		r, found := w.reservation(a.Reservation)
		if !found {
			return nil, errNoReservation
		}
		if err := change(w, &r, a); err != nil {
			return nil, err
		}
		w.changedReservations[r.ID] = r
		return r, nil
	}
}

func (w *world) settle(r *reservation, p payment) error {
	u, _ := w.user(r.User)
	if u.Methods[p.ID].Source == "certificate" {
		return errors.New("a certificate cannot be charged in part or refunded")
	}
	if err := u.pay(p); err != nil {
		return err
	}
	if p.Amount != 0 {
		r.Payments = append(r.Payments, p)
	}
	w.changedUsers[r.User] = u
	return nil
}

// changeFlights stores the new cabin. The recorded backend charged for it and then forgot it,
// but the bags of a customer who has upgraded are lawfully those of the new cabin.
func changeFlights(w *world, r *reservation, a arguments) error {
	before, old := r.fares(), r.Flights
	r.Flights = nil
	for _, l := range a.Flights {
		kept := slices.IndexFunc(old, func(o leg) bool { return o.Number == l.Number && o.Date == l.Date })
		if kept >= 0 && a.Cabin == r.Cabin {
			r.Flights = append(r.Flights, old[kept])
			continue
		}
		sold, err := w.sell(l, a.Cabin, len(r.Passengers))
		if err != nil {
			return err
		}
		r.Flights = append(r.Flights, sold)
	}
	r.Cabin = a.Cabin
	return w.settle(r, payment{a.Payment, r.fares() - before})
}

func changeBags(w *world, r *reservation, a arguments) error {
	fee := bagFee * max(0, a.PaidBags-float64(r.PaidBags))
	r.Bags, r.PaidBags = int(a.Bags), int(a.PaidBags)
	return w.settle(r, payment{a.Payment, fee})
}

func changePassengers(_ *world, r *reservation, a arguments) error {
	if len(a.Passengers) != len(r.Passengers) {
		return fmt.Errorf("the reservation has %d seats", len(r.Passengers))
	}
	r.Passengers = a.Passengers
	return nil
}

var cancel = onReservation(func(_ *world, r *reservation, _ arguments) error {
	for _, p := range r.Payments {
		r.Payments = append(r.Payments, payment{p.ID, -p.Amount})
	}
	r.Status = "cancelled"
	return nil
})

func sendCertificate(w *world, a arguments) (any, error) {
	u, found := w.user(a.User)
	if !found {
		return nil, errNoUser
	}
	var id string
	for number := 3221322; found; number++ {
		id = fmt.Sprint("certificate_", number)
		_, found = u.Methods[id]
	}
	u.Methods[id] = paymentMethod{Source: "certificate", Balance: a.Amount}
	w.changedUsers[a.User] = u
	return payment{id, a.Amount}, nil
}
