package quota

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var plainCount = regexp.MustCompile(`^(0|-?[1-9][0-9_]*)$`)

// UnmarshalJSON rejects a field that is null or unknown, which would be no cap.
func (b *Budget) UnmarshalJSON(data []byte) error {
	type budget Budget // without this method
	return decodeJSON(data, (*budget)(b), "")
}

// UnmarshalJSON is as strict as that of a [Budget].
func (c *Caps) UnmarshalJSON(data []byte) error {
	type caps Caps
	return decodeJSON(data, (*caps)(c), "cost.")
}

// UnmarshalYAML rejects a blank field, and insists on plain digits for counts.
// YAML decoders read 5.000 as 5, 010 as 8, and 0.5 as 0, which would be no cap.
func (b *Budget) UnmarshalYAML(unmarshal func(any) error) error {
	type budget Budget
	return decodeYAML(unmarshal, (*budget)(b), "")
}

// UnmarshalYAML is as strict as that of a [Budget].
func (c *Caps) UnmarshalYAML(unmarshal func(any) error) error {
	type caps Caps
	return decodeYAML(unmarshal, (*caps)(c), "cost.")
}

func decodeJSON[T any](data []byte, into *T, prefix string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	var written map[string]*json.RawMessage
	if err := json.Unmarshal(data, &written); err != nil {
		return err
	}
	return rejectBlanks(written, prefix)
}

func decodeYAML[T any](unmarshal func(any) error, into *T, prefix string) error {
	var written map[string]*yamlText
	if err := unmarshal(&written); err != nil {
		return err
	}
	for _, field := range []string{"per_minute", "per_hour", "per_day", "per_month", "max_concurrent"} {
		if text := written[field]; text != nil && !plainCount.MatchString(string(*text)) {
			return fmt.Errorf("%s%s is %q: want a whole number, such as 5000", prefix, field, *text)
		}
	}
	if err := unmarshal(into); err != nil {
		return err
	}
	return rejectBlanks(written, prefix)
}

func rejectBlanks[T any](written map[string]*T, prefix string) error {
	for _, field := range slices.Sorted(maps.Keys(written)) {
		if written[field] != nil {
			continue
		}
		want := "a number"
		if field == "cost" {
			want = "a cap under it, such as per_day"
		}
		return fmt.Errorf("%q is blank: write %s, or leave the field out", prefix+field, want)
	}
	return nil
}

// A yamlText is a value as it was written, or empty if it is not a scalar.
type yamlText string

func (t *yamlText) UnmarshalYAML(unmarshal func(any) error) error {
	_ = unmarshal((*string)(t))
	return nil
}
