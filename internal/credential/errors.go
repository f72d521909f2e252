package credential

// A redactedError stands for an error whose text quoted a secret.
type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }

// RedactError returns err, or one that wraps it if its text quotes a secret.
func RedactError(err error, secrets []string) error {
	if text := Redact(err.Error(), secrets); text != err.Error() {
		return &redactedError{text, err}
	}
	return err
}
