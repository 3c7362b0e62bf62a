package history

import (
	"encoding/json"
	"regexp"
)

var messageField = regexp.MustCompile(`"message":("(?:\\.|[^"\\])*")`)

// EditMessages rewrites the message of every event, condition and response, so that a finished history can be published.
func (h *History) EditMessages(edit func(string) string) {
	for _, record := range h.records {
		if record.Request != nil {
			record.Request.Message = edit(record.Request.Message)
		}
		if change := record.Change; change != nil {
			edited := messageField.ReplaceAllFunc(change.JSON(), func(field []byte) []byte {
				var message string
				_ = json.Unmarshal(messageField.FindSubmatch(field)[1], &message) // it is a string of an object that was decoded
				quoted, _ := json.Marshal(edit(message))
				return append([]byte(`"message":`), quoted...)
			})
			change.Object, change.packed, change.common = edited, nil, nil
		}
	}
}
