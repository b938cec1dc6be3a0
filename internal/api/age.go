package api

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ParseAge reads a duration that is not negative, as Go writes one or in whole days: 90m, 24h, 7d.
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age < 0 {
		return 0, errors.New("write an age such as 90m, 24h or 400d")
	}
	return age, nil
}
