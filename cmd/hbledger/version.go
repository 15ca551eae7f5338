package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Format, Admission and Logic are the versions of the record format, of admission and of the fold.
	Format    int    `json:"format"`
	Admission int    `json:"admission"`
	Logic     uint64 `json:"logic"`
}

func version() build {
	b := build{"(devel)", "", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, record.FormatV1, record.AdmissionV1, projections.NewestLogic()}
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "" {
			b.Version = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}

func (b build) String() string {
	return fmt.Sprintf("%s (%s, %s; format %d, admission %d, logic %d)", b.Version, b.Go, b.Platform, b.Format, b.Admission, b.Logic)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Args: arguments(0, 0), Short: "Print the build, and the versions of its formats",
		Example: `  hbledger version`,
		RunE: func(*cobra.Command, []string) error {
			return a.print(version(), func() { a.out.Line("hbledger %s", version()) })
		},
	}
}
