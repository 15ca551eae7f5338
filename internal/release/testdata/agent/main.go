// Command agent is a user's program, which .ci/steps/80-install builds in a module of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/sdk"
	"github.com/huoban-ledger/hbledger/verify"
)

func main() {
	err := errors.New("usage: agent run | agent check KEY BUNDLE")
	if len(os.Args) == 2 && os.Args[1] == "run" {
		err = sendRun()
	} else if len(os.Args) == 4 && os.Args[1] == "check" {
		err = check(os.Args[2], os.Args[3])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func sendRun() error {
	client, err := sdk.Open(sdk.Options{})
	if err != nil {
		return err
	}
	run, err := client.Start("outside", events.RunStarted{Declared: events.Declare(events.ReadFile)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errors.Join(run.Effect(events.Effect{Type: events.NetworkAccess, Target: "example.com"}), run.Finish(), client.Close(ctx))
}

func check(keyFile, bundleFile string) error {
	pem, err := os.ReadFile(keyFile)
	if err != nil {
		return err
	}
	key, err := verify.ParseKey(pem)
	if err != nil {
		return err
	}
	bundle, err := os.Open(bundleFile)
	if err != nil {
		return err
	}
	defer bundle.Close()
	verdict, err := verify.Bundle(bundle, verify.BundleOptions{Key: key})
	if err != nil {
		return err
	}
	for _, finding := range verdict.Run.Status.Findings {
		fmt.Printf("%s: %s %s\n", verdict.Run.Metadata.Name, finding.Type, finding.SideEffect)
	}
	return nil
}
