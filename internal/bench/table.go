package bench

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
)

// A Table prints aligned columns on standard output. Cells are parted by "|".
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table with a title and a row of headings.
func NewTable(title, headings string) Table {
	t := Table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	fmt.Fprintf(t.w, "\n%s\n", title)
	t.Row("%s", headings)
	return t
}

// Row adds a row, formatted as by [fmt.Sprintf].
func (t Table) Row(format string, cells ...any) {
	fmt.Fprintln(t.w, strings.ReplaceAll(fmt.Sprintf(format, cells...), "|", "\t"))
}

// Print ends the table.
func (t Table) Print() { t.w.Flush() }
