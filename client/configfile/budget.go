package configfile

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/quota"
)

func budgetInto(budget *quota.Budget) func(field) error {
	return func(f field) error {
		if err := f.read(checksFor(reflect.TypeFor[quota.Budget]())); err != nil {
			return err
		}
		if err := decodeBudget(f.value, budget); err != nil {
			return f.errorf("%s: %w", f.name, err)
		}
		return nil
	}
}

func decodeBudget(value *yaml.Node, budget *quota.Budget) error {
	if err := value.Decode(budget); err != nil {
		return err
	}
	return budget.Validate()
}

// checksFor returns a check for each field of a budget, or of the caps inside one.
func checksFor(section reflect.Type) readers {
	checks := readers{}
	for member := range section.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("yaml"), ",")
		switch {
		case member.Type.Kind() == reflect.Struct:
			checks[name] = func(f field) error { return f.read(checksFor(member.Type)) }
		case member.Type.Kind() == reflect.Int:
			checks[name] = checkCap("a whole number in plain digits, such as 5000, or leave it out for no cap")
		case member.Type.Kind() == reflect.Bool:
			checks[name] = checkCap("true or false")
		case name == "reserve":
			checks[name] = checkCap("a share below 1, such as 0.25")
		default:
			checks[name] = checkCap("a positive number, such as 2.5, or leave it out for no cap")
		}
	}
	return checks
}

// checkCap tries a field as a budget on its own. The rules thus stay with
// [quota.Budget], and the error still has a line.
func checkCap(want string) func(field) error {
	return func(f field) error {
		alone := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: f.name}, f.value}}
		switch {
		case decodeBudget(alone, new(quota.Budget)) == nil:
			return nil
		case f.value.Kind != yaml.ScalarNode:
			return f.errorf("%s is not a single value: write %s", f.name, want)
		case f.value.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
			return f.errorf("%s is the text %q: write, without quotes, %s", f.name, f.value.Value, want)
		}
		return f.errorf("%s is %q: write %s", f.name, f.value.Value, want)
	}
}
