package pack

// Anchor is what NATS says of a log's end. A copy of the log is held against it.
type Anchor struct {
	Log        string  `json:"log"`
	Partitions []Reach `json:"partitions"`
}

// Reach is how far one partition goes.
type Reach struct {
	// Audited is the sequence through which the trail is complete, and Chain holds the heads there.
	Audited uint64 `json:"audited"`
	Chain   Chain  `json:"chain"`
	// Last is the sequence of the partition's last message.
	Last uint64 `json:"last"`
}
