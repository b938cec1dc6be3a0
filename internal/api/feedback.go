package api

import "errors"

// Feedback is a person's word on how a task went.
type Feedback struct {
	// Rating is 1 to 5, or 0 for none.
	Rating     int    `json:"rating,omitzero"`
	Comment    string `json:"comment,omitempty"`
	Correction string `json:"correction,omitempty"`
}

// Check returns the problem with feedback, or nil.
func (f *Feedback) Check() error {
	switch {
	case f.Rating < 0 || f.Rating > 5:
		return Invalid.At("rating", "must be from 1 to 5")
	case f.Rating == 0 && f.Comment == "" && f.Correction == "":
		return Invalid.At("rating", "must be from 1 to 5, unless there is a comment or a correction")
	}
	return errors.Join(checkNote("comment", f.Comment), checkNote("correction", f.Correction))
}
