package api

import "errors"

// Feedback is a person's word on how a task went.
type Feedback struct {
	// Task names the task in a CloudEvent. Over HTTP it comes from the path.
	Task       string `json:"task,omitempty"`
	Rating     int    `json:"rating,omitzero"`
	Comment    string `json:"comment,omitempty"`
	Correction string `json:"correction,omitempty"`
}

// Check returns the problem with feedback, or nil.
func (f *Feedback) Check() error {
	switch {
	case f.Rating < 0 || f.Rating > 5:
		return Invalid.Errorf("rating must be from 1 to 5")
	case f.Rating == 0 && f.Comment == "" && f.Correction == "":
		return Invalid.Errorf("feedback needs a rating, a comment or a correction")
	}
	return errors.Join(checkNote("comment", f.Comment), checkNote("correction", f.Correction))
}
