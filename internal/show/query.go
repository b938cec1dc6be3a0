package show

import (
	"io"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Rows writes the result of a query.
func Rows(w io.Writer, columns []string, rows [][]any) {
	text := make([][]string, len(rows))
	for i, row := range rows {
		for _, value := range row {
			text[i] = append(text[i], cell(value))
		}
	}
	Table(w, columns, text)
}

func cell(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case time.Time:
		return v.UTC().Format("2006-01-02 15:04:05.999")
	}
	encoded, err := event.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(encoded)
}
