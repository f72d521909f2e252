package header

import "strings"

// HideSecret takes a secret out of the names in a report, which are shown and stored.
func HideSecret(report *Report, secret string) {
	const shortest = 8 // A shorter one could be in a name by chance.
	longest := max(len(report.Counter), len(report.Spent))
	for i := range report.Windows {
		longest = max(longest, len(report.Windows[i].Name))
	}
	if len(secret) < shortest || longest < len(secret) {
		return
	}
	report.Counter, report.Spent = withoutSecret(report.Counter, secret), withoutSecret(report.Spent, secret)
	for i := range report.Windows {
		report.Windows[i].Name = withoutSecret(report.Windows[i].Name, secret)
	}
}

func withoutSecret(name, secret string) string {
	if lower, secret := strings.ToLower(name), strings.ToLower(secret); strings.Contains(lower, secret) {
		return strings.ReplaceAll(lower, secret, "key")
	}
	return name
}
