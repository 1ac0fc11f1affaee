package account

import "github.com/agentpay/agentpay/internal/ids"

// Knows reports whether this process has lately accepted a secret. It asks no database, and grants nothing.
func (s *Service) Knows(secret string) bool { return s.knownKeys.Contains(ids.HashOf(secret)) }
