package account

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Once makes a request for a child key safe to repeat. The child's secret is derived from the parent's, which the
// database does not have, so it can be given again and is still never stored. Its zero value makes a new child each time.
type Once struct {
	IdempotencyKey string
	// ParentSecret is the secret that the request came with.
	ParentSecret string
}

type childKeyRequest struct{ ParentID, IdempotencyKey, KeyID string }

// deriveSecret covers all that was asked for, so that the same secret proves the same request.
func (o Once) deriveSecret(issued *IssuedKey, asked Child) {
	keyed := hmac.New(sha256.New, []byte(o.ParentSecret))
	_, _ = fmt.Fprintf(keyed, "agentpay child key %q %q %s %d %t %q %t", // A hash takes any write.
		o.IdempotencyKey, asked.Name, asked.Budget, asked.Life, asked.Capabilities == nil, asked.Capabilities, asked.Delegate)
	issued.Secret = secretPrefix + hex.EncodeToString(keyed.Sum(nil)[:secretBytes])
	issued.SecretHash, issued.Fingerprint = ids.HashOf(issued.Secret), fingerprintOf(issued.Secret)
}

// earlierChild returns the child that a parent has already made under the idempotency key, or nil.
func (o Once) earlierChild(orm *gorm.DB, parentID, secretHash string) (*Key, error) {
	if o.IdempotencyKey == "" {
		return nil, nil
	}
	request, err := database.First[childKeyRequest](orm.Where("parent_id = ? AND idempotency_key = ?", parentID, o.IdempotencyKey))
	if request == nil {
		return nil, err
	}
	child, err := KeyInForce(orm, request.KeyID)
	if err == nil && child.SecretHash != secretHash {
		err = refusal.New(refusal.IdempotencyConflict, "this Idempotency-Key made %s with another request, or that key or this one "+
			"has been rotated since: send that request unchanged, or use a new Idempotency-Key", child.ID)
	}
	return &child, err
}

func (o Once) record(orm *gorm.DB, child Key) error {
	if o.IdempotencyKey == "" {
		return nil
	}
	return orm.Create(&childKeyRequest{child.ParentID, o.IdempotencyKey, child.ID}).Error
}
