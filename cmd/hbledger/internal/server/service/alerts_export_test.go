package service

import "context"

func (s *Service) Fault(kind, message string) { s.fault(kind, message) }

func (s *Service) EraseAlerts(ctx context.Context, run string) error { return s.eraseAlerts(ctx, run) }
