package client

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// credentialSuffixes end the names of the headers that carry credentials.
var credentialSuffixes = []string{
	"api-key", "apikey", "api_key", "auth-key", "access-key", "subscription-key", "app-key", "application-key", "secret-key",
	"api-token", "auth-token", "access-token", "private-token", "server-token", "subscription-token", "vault-token",
}

// credentialParams are the query parameters that do.
// A request is known by the first that it has, since the last two are also
// used for other things, such as page cursors.
var credentialParams = []string{"access_token", "auth_token", "api_token", "api_key", "apikey", "api-key", "access_key", "appid", "key", "token"}

// signerFields name the signer in an Authorization that changes with every
// request: AWS Signature 4, OAuth 1, HTTP signatures and Digest.
var signerFields = []string{"Credential=", "oauth_token=", "oauth_consumer_key=", "keyId=", "username="}

// credentials yields what identifies a request's sender, in no fixed order: its
// Authorization, or else its other credential headers, or else its credential
// parameter.
func credentials(req *http.Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		if values := req.Header["Authorization"]; len(values) > 0 && values[0] != "" {
			yield(signer(withoutScheme(values[0])))
			return
		}
		found := false
		for name, values := range req.Header {
			if len(values) > 0 && values[0] != "" && isCredentialHeader(name) {
				if found = true; !yield(signer(withoutScheme(values[0]))) {
					return
				}
			}
		}
		if found {
			return
		}
		best, credential := len(credentialParams), ""
		for name, value := range params(req.URL) {
			if i := credentialParam(name); i >= 0 && i < best {
				best, credential = i, value
			}
		}
		if credential != "" {
			yield(credential)
		}
	}
}

func isCredentialHeader(name string) bool {
	// Most headers are ruled out by their last letter.
	if name == "" || name[len(name)-1]|0x20 != 'n' && name[len(name)-1]|0x20 != 'y' {
		return false
	}
	return strings.EqualFold(name, "Authorization") || slices.ContainsFunc(credentialSuffixes, func(suffix string) bool {
		return len(name) >= len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix)
	})
}

// credentialParam returns the index of name in credentialParams, or -1.
func credentialParam(name string) int {
	return slices.IndexFunc(credentialParams, func(param string) bool { return strings.EqualFold(name, param) })
}

// params yields a URL's query without building a map of it.
func params(u *url.URL) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for pair := range strings.SplitSeq(u.RawQuery, "&") {
			name, escaped, _ := strings.Cut(pair, "=")
			if value, err := url.QueryUnescape(escaped); err == nil && value != "" && !yield(name, value) {
				return
			}
		}
	}
}

// withoutScheme returns the token of "Bearer token", and any other value as it is.
func withoutScheme(value string) string {
	return strings.TrimSpace(value[strings.IndexByte(value, ' ')+1:])
}

func signer(token string) string {
	if strings.IndexByte(token, ',') < 0 {
		return token
	}
	for _, field := range signerFields {
		if _, rest, found := strings.Cut(token, field); found {
			return strings.Trim(rest[:strings.IndexAny(rest+",", ",/")], `"`)
		}
	}
	return token
}

// secretsIn returns everything in a request that is probably a secret.
func secretsIn(req *http.Request) []string {
	secrets := slices.Collect(credentials(req))
	for name, values := range req.Header {
		if isCredentialHeader(name) {
			secrets = append(secrets, values...)
		}
	}
	for name, value := range params(req.URL) {
		if credentialParam(name) >= 0 {
			secrets = append(secrets, value)
		}
	}
	if user, password, ok := req.BasicAuth(); ok {
		secrets = append(secrets, password, user)
	}
	return secrets
}

// redact takes secrets out of text that a server or a base transport wrote.
func redact(text string, secrets []string) string {
	const shortest = 4 // Anything shorter is no secret, and is found in ordinary words.
	for _, secret := range secrets {
		if len(secret) >= shortest {
			for _, form := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret)} {
				text = strings.ReplaceAll(text, form, "[secret]")
			}
		}
	}
	return text
}

// fingerprint identifies secrets to every process, without revealing them.
func fingerprint(secrets []string) string {
	slices.Sort(secrets)
	sum := sha256.Sum256([]byte("headroom\x00" + strings.Join(secrets, "\x00")))
	return hex.EncodeToString(sum[:16])
}
