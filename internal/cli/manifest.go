package cli

import "github.com/spf13/cobra"

func (a *app) manifestCommand() *cobra.Command { return &cobra.Command{Use: "manifest"} }
