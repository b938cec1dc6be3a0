package cli

import "github.com/spf13/cobra"

func (a *app) feedback() *cobra.Command { return &cobra.Command{Use: "feedback", Hidden: true} }
