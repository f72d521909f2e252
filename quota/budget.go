package quota

import (
	"fmt"
	"math"
	"regexp"
)

// A Budget caps what we send, whatever the server would allow. A zero field
// sets no cap.
type Budget struct {
	// PerMinute, PerHour, PerDay and PerMonth are hard caps in UTC calendar
	// windows. Every attempt counts, retries included, when it is sent.
	PerMinute int `json:"per_minute,omitempty" yaml:"per_minute,omitempty"`
	PerHour   int `json:"per_hour,omitempty"   yaml:"per_hour,omitempty"`
	PerDay    int `json:"per_day,omitempty"    yaml:"per_day,omitempty"`
	PerMonth  int `json:"per_month,omitempty"  yaml:"per_month,omitempty"`
	// PerSecond spaces requests evenly, with no bursts.
	PerSecond float64 `json:"per_second,omitempty" yaml:"per_second,omitempty"`
	// MaxConcurrent caps the requests that await their response headers.
	MaxConcurrent int `json:"max_concurrent,omitempty" yaml:"max_concurrent,omitempty"`
	// Reserve is the share of each window that Background calls leave for
	// others. Zero means 0.25, and a negative value none.
	Reserve float64 `json:"reserve,omitempty" yaml:"reserve,omitempty"`
}

// Validate returns an error that names the first field with an impossible value.
func (b Budget) Validate() error {
	for _, limit := range []struct {
		field string
		value float64
	}{
		{"PerMinute", float64(b.PerMinute)},
		{"PerHour", float64(b.PerHour)},
		{"PerDay", float64(b.PerDay)},
		{"PerMonth", float64(b.PerMonth)},
		{"PerSecond", b.PerSecond},
		{"MaxConcurrent", float64(b.MaxConcurrent)},
	} {
		if limit.value < 0 || math.IsNaN(limit.value) || math.IsInf(limit.value, 0) {
			return fmt.Errorf("%s is %v: want a positive number, or zero for no cap", limit.field, limit.value)
		}
	}
	if b.Reserve >= 1 || math.IsNaN(b.Reserve) {
		return fmt.Errorf("Reserve is %v: want a share below 1", b.Reserve)
	}
	return nil
}

var plainCount = regexp.MustCompile(`^(|0|-?[1-9][0-9_]*)$`)

// UnmarshalYAML insists on plain digits for counts. YAML decoders read 5.000 as
// 5, 010 as 8, and 0.5 as 0, which would be no cap at all.
func (b *Budget) UnmarshalYAML(unmarshal func(any) error) error {
	type fields Budget // without this method
	if err := unmarshal((*fields)(b)); err != nil {
		return err
	}
	var written map[string]string
	if err := unmarshal(&written); err != nil {
		return err
	}
	for _, field := range []string{"per_minute", "per_hour", "per_day", "per_month", "max_concurrent"} {
		if !plainCount.MatchString(written[field]) {
			return fmt.Errorf("%s is %q: want a whole number, such as 5000", field, written[field])
		}
	}
	return nil
}
