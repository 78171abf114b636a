package cli

import "github.com/spf13/cobra"

func (a *app) rehearseCommand() *cobra.Command { return &cobra.Command{Use: "rehearse"} }
