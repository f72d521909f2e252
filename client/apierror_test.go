package client_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

func plainResponse(status int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body)}
}

func TestCheckResponseReadsErrorBodiesAndLeavesThem(t *testing.T) {
	for name, tt := range map[string]struct{ body, code, message string }{
		"loso":          {`{ "detail": "No such city." }`, "", "No such city."},
		"Localeo":       {`{ "error": "not found" }`, "", "not found"},
		"Lumirank":      {`{"error":{"code":"not_found","message":"No such brand.","param":null}}`, "not_found", "No such brand."},
		"problem":       {`{"type":"urn:no-credit","title":"No credit","status":404,"detail":"You have 30."}`, "urn:no-credit", "You have 30."},
		"blank problem": {`{"type":"about:blank","title":"Not Found"}`, "", "Not Found"},
		"text":          {"no such page\r\n", "", "no such page"},
		"empty":         {"", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			resp := plainResponse(404, strings.NewReader(tt.body))
			for range 2 {
				e, ok := errors.AsType[*client.APIError](client.CheckResponse(resp))
				if !ok || e.StatusCode != http.StatusNotFound || e.Code != tt.code || e.Message != tt.message || e.Unwrap() != nil {
					t.Errorf("error = %#v, want a 404 with %q and %q", e, tt.code, tt.message)
				}
			}
			body, err := io.ReadAll(resp.Body)
			wantEqual(t, "error", err, nil)
			wantEqual(t, "body", string(body), tt.body)
		})
	}
}

func TestCheckResponseLeavesASuccessAlone(t *testing.T) {
	for _, status := range []int{101, 200, 204, 304} {
		var stream blankStream
		wantEqual(t, "error", client.CheckResponse(plainResponse(status, &stream)), nil)
		wantEqual(t, "bytes read", stream.read.Load(), 0)
	}
}

func TestCheckResponseReadsABoundedAmount(t *testing.T) {
	var stream blankStream
	resp := plainResponse(500, io.LimitReader(&stream, 10<<20))
	wantBetween(t, "length of the error", len(client.CheckResponse(resp).Error()), 1, 8<<10)
	wantBetween(t, "bytes read", stream.read.Load(), 1, 64<<10)
	n, _ := io.Copy(io.Discard, resp.Body)
	wantEqual(t, "bytes left for the caller", n, 10<<20)
}

func TestCheckResponseDoesNotHangOnAStalledBody(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		body, _ := io.Pipe()
		resp := &http.Response{StatusCode: http.StatusInternalServerError, Body: body}
		wantEqual(t, "is an error", client.CheckResponse(resp) != nil, true)
		wantEqual(t, "took", sinceStart(), time.Second)
		resp.Body.Close()
	})
}

func TestCheckResponseFindsALimitInAnyClients429(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		resp := plainResponse(429, strings.NewReader(`{"detail":"Over the per-minute limit of 60 requests."}`))
		resp.Header.Set("Retry-After", "12")
		wantRetryAt(t, wantLimit(t, client.CheckResponse(resp), quota.ReasonRefused, "minute").RetryAt, testStart.Add(12*time.Second))
	})
}

func TestServersTextCannotControlATerminal(t *testing.T) {
	err := client.CheckResponse(plainResponse(400, strings.NewReader(`{"code":"a\nb","message":"\u001b[2Jgone\r\n"}`)))
	if strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Errorf("error = %q, want no control characters", err)
	}
}

func TestErrorBodyThatStallsIsReadableAsFarAsItCame(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		body, w := io.Pipe()
		go func() {
			_, _ = io.WriteString(w, `{"detail":"Overloaded."}`)
			time.Sleep(time.Hour)
			w.Close()
		}()
		resp := &http.Response{StatusCode: http.StatusInternalServerError, Body: body}
		wantEqual(t, "has the message", strings.Contains(client.CheckResponse(resp).Error(), "Overloaded"), true)
		_, _ = resp.Body.Read(make([]byte, 5))
		wantBetween(t, "time to the first bytes", sinceStart(), 0, time.Second)
		time.Sleep(time.Hour)
	})
}
