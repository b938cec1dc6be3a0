package cli

import "github.com/spf13/cobra"

func (a *app) mcp() *cobra.Command { return &cobra.Command{Use: "mcp", Hidden: true} }
