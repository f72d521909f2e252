package pagelink

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
)

// maxPageSize is far above any real page, and stops an endless body before it fills memory.
const maxPageSize = 256 << 20

// ReadPage returns the whole body of a page.
func ReadPage(resp *http.Response) ([]byte, error) {
	var body bytes.Buffer
	body.Grow(int(min(max(resp.ContentLength, 0), maxPageSize)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxPageSize+1)); err != nil {
		return nil, fmt.Errorf("headroom: the page was cut short after %d bytes: %w", body.Len(), err)
	}
	if body.Len() > maxPageSize {
		return nil, fmt.Errorf("headroom: the page is over %d MiB", maxPageSize>>20)
	}
	return body.Bytes(), nil
}
