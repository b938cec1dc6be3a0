package event

// Reply says where the answer of a task that a webhook opened is posted.
type Reply struct {
	Inbound string `json:"inbound"`
	Args    JSON   `json:"args"`
}
