package schedule

import (
	"database/sql"
	"strings"
	"time"
)

// millis reads Unix milliseconds into a time, and leaves it zero for NULL.
type millis struct{ into *time.Time }

func (m millis) Scan(stored any) error {
	if ms, ok := stored.(int64); ok {
		*m.into = time.UnixMilli(ms).UTC()
	}
	return nil
}

// storable replaces what PostgreSQL refuses in text.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func affected(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
