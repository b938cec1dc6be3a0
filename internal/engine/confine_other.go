//go:build !linux

package engine

// Only Linux has Landlock. Elsewhere the function file() reads whatever this user can.

func confine(string) error { return nil }

func canConfine() bool { return false }
