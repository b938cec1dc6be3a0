package egress

import (
	"context"
	"errors"
	"net"
	"strings"
)

// Cause names a transport's error without its address, which may come from a variable. It is empty for one that it does not know.
func Cause(err error) string {
	op, isNet := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "the work was stopped"
	case errors.As(err, new(*net.DNSError)):
		return "its name did not resolve"
	case isNet:
		return op.Err.Error()
	case strings.Contains(err.Error(), "tls: "):
		return "its TLS handshake or certificate failed"
	}
	return ""
}
