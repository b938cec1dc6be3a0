package manifest

// Server is an MCP server that tools come from.
type Server struct{}

// Imported is a tool as its MCP server listed it.
type Imported struct{}

// Remote says which tool of which MCP server carries a tool out.
type Remote struct{}

// imported compiles tools.mcp, and gives the tools that its servers listed.
func (c *compiler) imported(n *node, _ []Imported) []preset {
	if n != nil {
		c.fail(n, notSupported)
	}
	return nil
}

func (a *Agent) serverTemplates() []Template { return nil }
