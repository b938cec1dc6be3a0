package cli

import "github.com/spf13/cobra"

func (a *app) hook() *cobra.Command { return &cobra.Command{Use: "hook", Hidden: true} }
