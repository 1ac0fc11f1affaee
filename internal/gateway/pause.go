package gateway

import (
	"context"
	"errors"
	"fmt"
)

var errPaused = errors.New("the gateway is paused: send the same request again later. Its operator ends the pause with `agentpay resume`")

// SetPaused closes or opens every door but the dashboard, in all processes. Calls already admitted go on.
func (g *Gateway) SetPaused(ctx context.Context, paused bool) error {
	return g.DB.ORM(ctx).Exec(`UPDATE installation SET paused = ?`, paused).Error
}

// Paused reports whether the gateway is paused.
func (g *Gateway) Paused(ctx context.Context) (paused bool, err error) {
	if err := g.DB.ForUpkeep().ORM(ctx).Raw(`SELECT paused FROM installation`).Scan(&paused).Error; err != nil {
		return false, fmt.Errorf("read whether the gateway is paused: %w", err)
	}
	return paused, nil
}

func (s *Server) notePause(ctx context.Context) error {
	paused, err := s.Paused(ctx)
	if err == nil {
		s.paused.Store(paused)
	}
	return err
}
