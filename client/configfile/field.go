package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A field is a name and its value, as they stand in the file. The zero field is
// one that the file leaves out.
type field struct {
	name  string
	line  int
	value *yaml.Node
}

// readers says what to do with each field that a section can have.
type readers map[string]func(field) error

func (f field) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", f.line, fmt.Errorf(format, args...))
}

// read hands each field of the section f to its reader.
func (f field) read(known readers) error {
	if isBlank(f.value) {
		return nil
	}
	if f.value.Kind != yaml.MappingNode {
		return f.errorf(`%s has no fields: write each as "name: value", with one of the names %s`, f.name, known.names())
	}
	fields, err := f.fields()
	if err != nil {
		return err
	}
	for _, inner := range fields {
		read := known[inner.name]
		if read == nil {
			return inner.errorf("%q is not a field of %s: write %s", inner.name, f.name, known.suggest(inner.name))
		}
		if err := read(inner); err != nil {
			return err
		}
	}
	return nil
}

// fields returns those of a section in the file's order, with anchors and merges resolved.
func (f field) fields() ([]field, error) {
	var values map[string]yaml.Node
	if err := f.value.Decode(&values); err != nil {
		if wrong, ok := errors.AsType[*yaml.LoadErrors](err); ok {
			first := wrong.Errors[0]
			return nil, fmt.Errorf("line %d: %s: write each name once, as plain text", first.Mark.Line, first.Message)
		}
		return nil, f.errorf("%w", err)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(f.value.Content, 2) {
		lines[pair[0].Value] = pair[0].Line
	}
	var fields []field
	for name, value := range values {
		fields = append(fields, field{name, cmp.Or(lines[name], value.Line), cmp.Or(value.Alias, &value)})
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Or(a.line-b.line, strings.Compare(a.name, b.name)) })
	return fields, nil
}

func (r readers) names() string { return strings.Join(slices.Sorted(maps.Keys(r)), ", ") }

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// suggest returns what to write in place of an unknown name.
func (r readers) suggest(unknown string) string {
	for name := range r {
		if strings.EqualFold(withoutSeparators.Replace(name), withoutSeparators.Replace(unknown)) {
			return name
		}
	}
	if unknown == "secret" && r["secret_env"] != nil {
		return "secret_env, with the name of an environment variable that holds the secret"
	}
	return "one of " + r.names()
}

func isBlank(value *yaml.Node) bool { return value.ShortTag() == "!!null" }

// keep reads a field whose meaning depends on others.
func keep(kept *field) func(field) error {
	return func(f field) error {
		*kept = f
		return nil
	}
}

// into reads a single value. Its error does not quote it, in case it is a secret.
func into[T string | bool](value *T, want string) func(field) error {
	return func(f field) error {
		if f.value.Decode(value) != nil {
			return f.errorf("%s cannot be read: write %s", f.name, want)
		}
		return nil
	}
}
