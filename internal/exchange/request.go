package exchange

import (
	"net/http"
	"strings"
)

// HasBody reports whether a request has a body.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// IsIdempotent reports whether a request can safely take effect twice, by its method or its key.
func IsIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY":
		return true
	}
	for name, values := range req.Header {
		if strings.TrimPrefix(strings.ToLower(name), "x-") == "idempotency-key" && len(values) > 0 && values[0] != "" {
			return true
		}
	}
	return false
}
