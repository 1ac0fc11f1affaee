// Package override keeps the prices and switches that an operator sets over the settings file, and has every process follow them.
package override

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Availabilities are what an Override may set. The first undoes the settings file's withholding.
var Availabilities = []string{"offered", "disabled", "compliance"}

// Override is the operator's say over one capability. An empty field leaves the settings file's.
type Override struct {
	Capability    string `json:"capability" gorm:"primaryKey"`
	Price         string `json:"price"`
	MarkupPercent string `json:"markup_percent"`
	Availability  string `json:"availability"`
}

// Empty reports whether it sets nothing.
func (o Override) Empty() bool { return o == Override{Capability: o.Capability} }

// Service is safe for concurrent use.
type Service struct {
	DB *database.DB
	// Live is the catalogue in use, and Build makes one from the settings file with overrides, or says what is wrong with them.
	Live  *capabilities.Catalog
	Build func([]Override) (*capabilities.Catalog, error)

	mu      sync.Mutex
	applied []Override
}

// List returns the stored overrides.
func (s *Service) List(ctx context.Context) (overrides []Override, err error) {
	if err := s.DB.ORM(ctx).Order("capability").Find(&overrides).Error; err != nil {
		return nil, fmt.Errorf("read the overrides: %w", err)
	}
	return overrides, nil
}

// Set replaces a capability's override. It holds in this process at once, and in others from their next Refresh.
func (s *Service) Set(ctx context.Context, override Override) error {
	return s.SetIf(ctx, override, func(Override) error { return nil })
}

// SetIf is Set unless check refuses the override that it would replace, which it is given under the lock.
func (s *Service) SetIf(ctx context.Context, override Override, check func(current Override) error) error {
	if _, err := s.Live.Find(override.Capability); err != nil {
		return err
	}
	if override.Availability != "" && !slices.Contains(Availabilities, override.Availability) {
		return refusal.Invalid("availability", "must be one of %v, or empty", Availabilities)
	}
	if _, err := s.Build([]Override{override}); err != nil {
		return refusal.New(refusal.InvalidInput, "%v", err)
	}
	err := s.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		// There may be no row yet to lock.
		tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('overrides', 0))`)
		current := Override{Capability: override.Capability}
		if err := tx.ORM(ctx).Find(&current).Error; err != nil {
			return err
		}
		if err := check(current); err != nil {
			return err
		}
		if override.Empty() {
			return tx.ORM(ctx).Delete(&override).Error
		}
		return tx.ORM(ctx).Save(&override).Error
	})
	if err != nil {
		return fmt.Errorf("store the override: %w", err)
	}
	return s.Refresh(ctx)
}

// Refresh brings the live catalogue up to the stored overrides. Calls already admitted keep their prices.
func (s *Service) Refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.List(ctx)
	if err != nil || slices.Equal(stored, s.applied) {
		return err
	}
	// A capability may have left the settings since.
	built, err := s.Build(slices.DeleteFunc(slices.Clone(stored), func(override Override) bool {
		_, missing := s.Live.Find(override.Capability)
		return missing != nil
	}))
	if err == nil {
		s.Live.Become(built)
		s.applied = stored
	}
	return err
}
