package manifest

// Inbound is a webhook that opens tasks.
type Inbound struct{}

func (c *compiler) inbound(n *node) {
	if n != nil {
		c.fail(n, notSupported)
	}
}

func (a *Agent) inboundTemplates() []Template { return nil }
