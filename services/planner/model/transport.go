package model

import (
	"net"
	"net/http"
	"time"
)

// maxBodyBytes leaves room for a stream, which wraps each token in some 300 bytes.
const maxBodyBytes = 64 << 20

// client serves every model. Go's default of two idle connections a host would make
// nearly every turn of a busy planner pay for a new handshake.
var client = &http.Client{
	// A redirect would carry the key to a place that nobody configured.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: bounded{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConns:        8192,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     90 * time.Second,
	}},
}

// bounded limits a body beneath the SDKs, which read that of an error whole.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := b.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	limit := int64(maxBodyBytes)
	if res.StatusCode >= http.StatusMultipleChoices {
		limit = maxErrorBytes
	}
	res.Body = http.MaxBytesReader(nil, res.Body, limit)
	return res, nil
}
