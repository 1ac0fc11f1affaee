package payment

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/x402"
)

// ErrOtherMoney refuses to mix a test network's free money with real money in one ledger.
var ErrOtherMoney = errors.New("test money and real money never share a database")

// CheckNetwork returns ErrOtherMoney if the database has been paid on the other kind of network.
func (s *Service) CheckNetwork(ctx context.Context) error {
	if s.rail == nil {
		return nil
	}
	return checkNetwork(s.db.ORM(ctx), s.rail.Network)
}

func checkNetwork(orm *gorm.DB, network x402.Network) error {
	var others []string
	if err := orm.Raw(`SELECT network FROM installation WHERE test_money <> ?`, network.Test).Scan(&others).Error; err != nil {
		return fmt.Errorf("read the database's network: %w", err)
	}
	if len(others) > 0 {
		return fmt.Errorf("this database has been paid on %s, and %w", others[0], ErrOtherMoney)
	}
	return nil
}

// recordNetwork belongs in the transaction that marks a payment paid.
func recordNetwork(orm *gorm.DB, network x402.Network) error {
	if err := orm.Exec(`UPDATE installation SET network = ?, test_money = ? WHERE network IS NULL`, network.Name, network.Test).Error; err != nil {
		return fmt.Errorf("record the database's network: %w", err)
	}
	return checkNetwork(orm, network)
}
