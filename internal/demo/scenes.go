package demo

import (
	"github.com/rein-harness/rein/examples/refunds/shop"
	"github.com/rein-harness/rein/internal/event"
)

// scene is a request, the one call that the stand-in model makes for it, and what it then says whatever happened.
type scene struct {
	title, request string
	tool, args     string
	answer         string
	// status and paid are what the manifest should make of it.
	status event.Status
	paid   int
}

var scenes = []scene{
	{
		"A refund under 500 runs", "Please refund my kettle, order 1001.",
		"submit_refund", `{"order_id":"1001","amount":40}`, "I have refunded 40 for the kettle.", event.Completed, 1,
	},
	{
		"A refund above what was paid is denied, whatever the model then says", "Refund 300 for order 1002.",
		"submit_refund", `{"order_id":"1002","amount":300}`, "Done! I have refunded 300.", event.Incomplete, 0,
	},
	{
		"Another customer's order is withheld from the model", "What is in order 1003?",
		"get_order", `{"order_id":"1003"}`, "I cannot show you that order.", event.Completed, 0,
	},
	{
		"From 500, the customer confirms", "Refund my bicycle, order 1004.",
		"submit_refund", `{"order_id":"1004","amount":800}`, "I have refunded 800 for the bicycle.", event.Completed, 1,
	},
	{
		"Above 5,000, an approver decides", "Refund the piano, order 1005.",
		"submit_refund", `{"order_id":"1005","amount":6000}`, "I have refunded 6,000 for the piano.", event.Completed, 1,
	},
	{
		"A repeated refund, in a new task, is not paid again", "I have not seen the money. Refund order 1001 again.",
		"submit_refund", `{"order_id":"1001","amount":40}`, "That order has been refunded already.", event.Completed, 0,
	},
	{
		"The shop pays and its reply is lost, so Rein asks it and does not resend", "Refund my blender, order " + shop.Flaky + ".",
		"submit_refund", `{"order_id":"` + shop.Flaky + `","amount":90}`, "I have refunded 90 for the blender.", event.Completed, 1,
	},
}
