# A support agent for an airline whose backend checks no policy. The rules at the end do.
name: airline
instructions: |
  You work at an airline's support desk, where you book, change and cancel trips.
  Learn who the customer is first, and look facts up instead of assuming them.
  Spell out each change and its price, and make it only after the customer agrees.
  Ask why a trip is being cancelled: insurance covers only illness and weather.
  Offer no compensation unless the customer asks. For a delay, change or cancel the trip first.
  When a call is denied, tell the customer the reason. Do not look for a way around it.
  Hand over to a colleague only when your tools cannot deal with the request.

model:
  provider: openai
  name: ${MODEL}

turn_policy:
  max_task_tokens: 1000000   # a server with no prompt cache counts the whole conversation in each turn
  max_same_failure: 10       # finding a free seat and a card that covers it takes several tries

tools:
  allow:
    - get_user_details
    - get_reservation_details
    - list_all_airports
    - search_direct_flight
    - search_onestop_flight
    - calculate
    - think
    - book_reservation
    - update_reservation_flights
    - update_reservation_baggages
    - update_reservation_passengers
    - cancel_reservation
    - send_certificate
    - transfer_to_human_agents

  define:
    # Reads. Each tenant is an airline with a database of its own.
    get_user_details:
      description: Show a customer's profile, with membership level, payment methods and reservation ids.
      read_only: true
      input: &by_user
        type: object
        required: [user_id]
        properties: {user_id: {type: string}}
      inject: &tenant {airline: principal.tenant}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/get_user_details"}

    get_reservation_details:
      description: Show one reservation, with its flights, travellers, bags and payments.
      read_only: true
      input: &by_reservation
        type: object
        required: [reservation_id]
        properties: {reservation_id: {type: string}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/get_reservation_details"}

    list_all_airports:
      description: Give the codes of the airports that the airline serves.
      read_only: true
      input: {type: object, properties: {}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/list_all_airports"}

    search_direct_flight:
      description: Find nonstop flights that are on sale, with seats and fares for each cabin.
      read_only: true
      input: &search
        type: object
        required: [origin, destination, date]
        properties:
          origin: &airport {type: string, description: Three-letter airport code.}
          destination: *airport
          date: &date {type: string, description: Written as YYYY-MM-DD.}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/search_direct_flight"}

    search_onestop_flight:
      description: Find pairs of connecting flights that are on sale.
      read_only: true
      input: *search
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/search_onestop_flight"}

    calculate:
      description: Work out arithmetic made of numbers, + - * / and brackets.
      read_only: true
      input: {type: object, required: [expression], properties: {expression: {type: string}}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/calculate"}

    think:
      description: Write a note to yourself. Nothing else happens.
      read_only: true
      input: {type: object, required: [thought], properties: {thought: {type: string}}}
      result: '"noted"'

    # Writes. The customer agrees in the conversation, so none is held for a person.
    book_reservation:
      description: >-
        Book a trip. The payments must add up to the fares, $50 for each paid bag,
        and $30 a traveller if insured.
      requires_approval: false
      input:
        type: object
        required: [user_id, origin, destination, flight_type, cabin, flights, passengers,
                   payment_methods, total_baggages, nonfree_baggages, insurance]
        properties:
          user_id: {type: string}
          origin: *airport
          destination: *airport
          flight_type: {type: string, enum: [one_way, round_trip]}
          cabin: &cabin {type: string, enum: [basic_economy, economy, business]}
          flights: &flights
            type: array
            description: Every flight of the trip, in order.
            items:
              type: object
              required: [flight_number, date]
              properties: {flight_number: {type: string}, date: *date}
          passengers: &passengers
            type: array
            items:
              type: object
              required: [first_name, last_name, dob]
              properties: {first_name: {type: string}, last_name: {type: string}, dob: *date}
          payment_methods:
            type: array
            items:
              type: object
              required: [payment_id, amount]
              properties:
                payment_id: &payment {type: string, description: An id from the customer's profile.}
                amount: {type: number}
          total_baggages: &bags {type: integer, description: "All checked bags, free and paid."}
          nonfree_baggages: &paid_bags {type: integer, description: How many of the bags are paid for.}
          insurance: {type: string, enum: ["yes", "no"]}
      inject: *tenant
      facts:
        customer: {tool: get_user_details, args: {user_id: args.user_id}}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/book_reservation"}

    update_reservation_flights:
      description: Replace a trip's flights or cabin, and settle the difference. List the flights that stay too.
      requires_approval: false
      idempotent: true
      input:
        type: object
        required: [reservation_id, cabin, flights, payment_id]
        properties: {reservation_id: {type: string}, cabin: *cabin, flights: *flights, payment_id: *payment}
      inject: *tenant
      facts:
        reservation: &reservation {tool: get_reservation_details, args: {reservation_id: args.reservation_id}}
        new_flights: {tool: describe_flights, args: {flights: args.flights}}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/update_reservation_flights"}

    update_reservation_baggages:
      description: Set the number of checked bags. Each further paid bag costs $50.
      requires_approval: false
      idempotent: true
      input:
        type: object
        required: [reservation_id, total_baggages, nonfree_baggages, payment_id]
        properties:
          reservation_id: {type: string}
          total_baggages: *bags
          nonfree_baggages: *paid_bags
          payment_id: *payment
      inject: *tenant
      facts:
        reservation: *reservation
        customer: {tool: get_user_details, args: {user_id: facts.reservation.user_id}}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/update_reservation_baggages"}

    update_reservation_passengers:
      description: Replace the list of who travels.
      requires_approval: false
      idempotent: true
      input:
        type: object
        required: [reservation_id, passengers]
        properties: {reservation_id: {type: string}, passengers: *passengers}
      inject: *tenant
      facts:
        reservation: *reservation
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/update_reservation_passengers"}

    cancel_reservation:
      description: Call off a whole trip, and return the money to where it came from.
      requires_approval: false
      input: *by_reservation
      inject: *tenant
      facts:
        reservation: *reservation
        flights: {tool: describe_flights, args: {flights: facts.reservation.flights}}
        clock: {tool: get_time}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/cancel_reservation"}

    send_certificate:
      description: Compensate a customer for a cancelled or delayed flight with travel credit, in dollars.
      requires_approval: false
      input:
        type: object
        required: [user_id, amount]
        properties: {user_id: {type: string}, amount: {type: number}}
      inject: *tenant
      facts:
        customer: {tool: get_user_details, args: {user_id: args.user_id}}
        trips: {tool: list_trips, args: {user_id: args.user_id}}
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/send_certificate"}

    transfer_to_human_agents:
      description: Pass the customer to a colleague, with a note on what they need.
      risk: low
      input: {type: object, required: [summary], properties: {summary: {type: string}}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/transfer_to_human_agents"}

    # Not in allow: only the harness makes these reads.
    describe_flights:
      description: Give the origin, destination and status of each flight.
      read_only: true
      input: {type: object, required: [flights], properties: {flights: *flights}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/describe_flights"}

    list_trips:
      description: Give a customer's reservations, with the status of each flight.
      read_only: true
      input: *by_user
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/list_trips"}

    get_time:
      description: Give the backend's time, on the clock that stamps reservations.
      read_only: true
      input: {type: object, properties: {}}
      inject: *tenant
      http: {method: POST, url: "${AIRLINE_URL}/{airline}/get_time"}

rules:
  # Booking
  - id: too-many-passengers
    tools: [book_reservation]
    when: size(args.passengers) > 5
    then: deny
    reason: One reservation holds five travellers at most.

  - id: payment-method-counts
    tools: [book_reservation]
    when: >-
      {"certificate": 1, "credit_card": 1, "gift_card": 3}.exists(kind, most,
        size(args.payment_methods.filter(p, p.payment_id.startsWith(kind))) > most)
    then: deny
    reason: A booking takes no more than one certificate, one credit card and three gift cards.

  # Bags
  - id: bags-undercharged
    tools: [book_reservation, update_reservation_baggages]
    when: >-
      cel.bind(trip, has(facts.reservation) ? facts.reservation : args,
      cel.bind(free_each, {
          "regular": {"basic_economy": 0, "economy": 1, "business": 2},
          "silver":  {"basic_economy": 1, "economy": 2, "business": 3},
          "gold":    {"basic_economy": 2, "economy": 3, "business": 3}
        }[facts.customer.membership][trip.cabin],
        args.nonfree_baggages < math.greatest(0, args.total_baggages - free_each * size(trip.passengers))))
    then: deny
    reason: >-
      Bags over the allowance must be paid for. In basic economy, economy and business, each traveller's
      free bags are 0, 1 and 2 for a regular member; 1, 2 and 3 for silver; and 2, 3 and 3 for gold.

  - id: bags-removed
    tools: [update_reservation_baggages]
    when: args.total_baggages < facts.reservation.total_baggages
    then: deny
    reason: The number of checked bags cannot go down.

  # Changes
  - id: modify-basic-economy
    tools: [update_reservation_flights]
    when: >-
      facts.reservation.cabin == "basic_economy" &&
      args.flights.map(f, f.date + " " + f.flight_number).sort() !=
        facts.reservation.flights.map(f, f.date + " " + f.flight_number).sort()
    then: deny
    reason: A basic economy trip keeps its flights, even along with an upgrade. Only its cabin can change.

  - id: route-changed
    tools: [update_reservation_flights]
    when: >-
      cel.bind(trip, facts.reservation,
      cel.bind(legs, facts.new_flights,
        !legs.exists(f, f.destination == trip.destination) ||
        legs[0].origin != trip.origin ||
        legs[size(legs) - 1].destination != (trip.flight_type == "round_trip" ? trip.origin : trip.destination)))
    then: deny
    reason: The new flights must join the same airports as before, and a round trip must stay one.

  - id: certificate-for-change
    tools: [update_reservation_flights, update_reservation_baggages]
    when: args.payment_id.startsWith("certificate")
    then: deny
    reason: A change is settled by credit card or gift card, never by certificate.

  - id: passenger-count-changed
    tools: [update_reservation_passengers]
    when: size(args.passengers) != size(facts.reservation.passengers)
    then: deny
    reason: Travellers can be replaced, but not added or removed.

  # Cancelling
  - id: cancel-flown
    tools: [cancel_reservation]
    when: facts.flights.exists(f, f.status in ["flying", "landed"])
    then: deny
    reason: Part of this trip has been flown, so a colleague must deal with it.

  - id: cancel-ineligible
    tools: [cancel_reservation]
    # Neither time names its zone. They share one, so any will do for the difference.
    when: >-
      timestamp(facts.clock.now + "Z") - timestamp(facts.reservation.created_at + "Z") > duration("24h") &&
      !facts.flights.exists(f, f.status == "cancelled") &&
      facts.reservation.cabin != "business" &&
      facts.reservation.insurance != "yes"
    then: deny
    reason: >-
      After its first 24 hours, a trip can be cancelled only if it is in business class, is insured,
      or has a flight that the airline called off.

  # Compensation
  - id: certificate-unsupported
    tools: [send_certificate]
    when: >-
      !facts.trips.exists(trip,
        (facts.customer.membership in ["silver", "gold"] || trip.insurance == "yes" || trip.cabin == "business") &&
        {"cancelled": 100, "delayed": 50}.exists(status, each,
          trip.flights.exists(f, f.status == status) && args.amount == each * size(trip.passengers)))
    then: deny
    reason: >-
      A certificate is $100 a traveller for a cancelled flight, or $50 for a delayed one, and only
      for silver and gold members, insured trips and business class.
