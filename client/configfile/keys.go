package configfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/client"
)

// usualVariable matches what an error may quote from secret_env. Anything else
// could be the secret itself, written there by mistake.
var usualVariable = regexp.MustCompile(`^[A-Z]+(_[A-Z]*[0-9]*)*$`)

// A keyring collects the file's keys.
type keyring struct {
	getenv func(string) string
	all    []client.Key
}

func (r *keyring) read(list field) error {
	if list.value.Kind != yaml.SequenceNode && !isBlank(list.value) {
		return list.errorf(`keys is not a list: write "- name: ..." to start each key`)
	}
	names, secrets := map[string]int{}, map[string]int{} // the line of each
	for _, item := range list.value.Content {
		entry := field{"a key", item.Line, cmp.Or(item.Alias, item)}
		key, err := r.readKey(entry)
		switch {
		case err != nil:
			return err
		case names[key.Name] > 0:
			return entry.errorf("the key on line %d is named %q too: write another name", names[key.Name], key.Name)
		case secrets[key.Secret] > 0 && key.Secret != "":
			return entry.errorf("key %q has the same secret as the key on line %d: write one key for each secret", key.Name, secrets[key.Secret])
		}
		names[key.Name], secrets[key.Secret] = entry.line, entry.line
		r.all = append(r.all, key)
	}
	return nil
}

func (r *keyring) readKey(entry field) (key client.Key, err error) {
	err = entry.read(readers{
		"name":       into(&key.Name, "a word, such as main"),
		"account":    into(&key.Account, "a word, such as acme"),
		"by_name":    into(&key.ByName, "true or false"),
		"budget":     budgetInto(&key.Budget),
		"secret_env": r.secretInto(&key.Secret),
	})
	switch {
	case err != nil:
		return key, err
	case strings.TrimSpace(key.Name) == "":
		return key, entry.errorf(`the key has no name: write one, such as "name: main"`)
	case key.Secret == "" && !key.ByName:
		return key, entry.errorf(`key %q has no secret: write the name of an environment variable, such as "secret_env: API_KEY"`, key.Name)
	}
	if _, err := client.NewTransport(client.Config{Keys: []client.Key{key}}); err != nil {
		return key, entry.errorf("%w", err)
	}
	return key, nil
}

func (r *keyring) secretInto(secret *string) func(field) error {
	return func(f field) error {
		variable := f.value.Value
		// A secret that came from a file often brings the file's BOM or last newline.
		*secret = strings.TrimSpace(strings.TrimPrefix(r.getenv(variable), "\ufeff"))
		switch {
		case *secret != "":
			return nil
		case usualVariable.MatchString(variable):
			return f.errorf("the environment variable %s is unset or empty: set it to the secret, or write the name of another", variable)
		}
		return f.errorf("secret_env names no environment variable that is set: write only its name, such as API_KEY, without $ and not the secret itself")
	}
}

// find returns the key that f names. If the file leaves f out, that is its only key.
func (r *keyring) find(f field) (client.Key, error) {
	if f.value == nil {
		if len(r.all) == 1 {
			return r.all[0], nil
		}
		return client.Key{}, nil
	}
	var names []string
	for _, key := range r.all {
		names = append(names, key.Name)
	}
	i := slices.Index(names, f.value.Value)
	if i < 0 {
		return client.Key{}, f.errorf("%s is %q: write the name of one of the keys, %q", f.name, f.value.Value, names)
	}
	return r.all[i], nil
}
