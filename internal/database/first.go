package database

import (
	"fmt"

	"gorm.io/gorm"
)

// First returns one row that the query finds, or nil if it finds none.
func First[Row any](query *gorm.DB) (*Row, error) {
	var found []*Row
	if err := query.Limit(1).Find(&found).Error; err != nil {
		return nil, fmt.Errorf("look up a %T: %w", *new(Row), err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}
