package event

// AuditLevel says how much of a tool's calls the trail keeps. Each level keeps less than the one before.
type AuditLevel uint8

// The levels: arguments and results, arguments alone, or neither.
const (
	AuditFull AuditLevel = iota
	AuditArguments
	AuditMetadata
)

// AuditLevels names the levels, in order.
var AuditLevels = []string{"full", "arguments", "metadata"}

// In the trail, one of these takes the place of the salt of a payload that is not whole.
const (
	CutByLevel = "audit_level"
	Erased     = "erased"
)

// Whole reports whether the payload is as its writer signed it.
func (e *Event) Whole() bool { return e.Salt != CutByLevel && e.Salt != Erased }
