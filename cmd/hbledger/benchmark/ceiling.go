package main

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// jetStreamCeiling returns the events a second that JetStream alone stores, syncing each message of 250 events.
func jetStreamCeiling(dir string, all *encoded) (float64, error) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: dir, SyncAlways: true})
	if err != nil {
		return 0, err
	}
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	if !s.ReadyForConnections(time.Minute) {
		return 0, errors.New("the NATS server did not start")
	}
	conn, err := nats.Connect(s.ClientURL())
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return 0, err
	}
	if _, err := js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "raw", Subjects: []string{"raw"}}); err != nil {
		return 0, err
	}
	began := time.Now()
	err = publishAll(conn, "raw", 32, all.messages(0, 1, 250))
	return float64(all.count()) / time.Since(began).Seconds(), err
}
