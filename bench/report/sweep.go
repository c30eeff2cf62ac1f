package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"heddle/bench/record"
	"heddle/internal/jsonfile"
	"heddle/internal/table"
)

// Sweep holds the summary of each completed sweep point.
type Sweep struct {
	Points     map[string]Summary `json:"points"`
	pointNames []string
}

// WriteSweep calls WriteReport for each sweep point in dir. A directory with a single run yields one point, named "".
func WriteSweep(dir string) (Sweep, error) {
	var index record.Sweep
	if err := jsonfile.ReadVersionedFile(filepath.Join(dir, record.SweepFile), record.FormatVersion, &index); errors.Is(err, fs.ErrNotExist) {
		index.Points = []string{""}
	} else if err != nil {
		return Sweep{}, err
	}
	s := Sweep{Points: map[string]Summary{}, pointNames: index.Points}
	for _, name := range s.pointNames {
		if name != "" && !filepath.IsLocal(name) {
			return s, fmt.Errorf("%s: point %q is not a relative path inside the sweep directory", filepath.Join(dir, record.SweepFile), name)
		}
		summary, err := WriteReport(filepath.Join(dir, name))
		if err != nil {
			return s, err
		}
		s.Points[name] = summary
	}
	if len(s.pointNames) == 0 {
		return s, fmt.Errorf("%s contains no sweep points", filepath.Join(dir, record.SweepFile))
	}
	return s, nil
}

// Err returns the trial errors of all points, or nil.
func (s Sweep) Err() (err error) {
	for _, name := range s.pointNames {
		if resultErr := s.Points[name].Err(); resultErr != nil && name != "" {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, resultErr))
		} else {
			err = errors.Join(err, resultErr)
		}
	}
	return err
}

// Print writes the summary tables of all points, merged, with a point column.
func (s Sweep) Print(w io.Writer) error {
	var tables []*table.Table
	for _, name := range s.pointNames {
		for i, pointTable := range s.Points[name].buildTables() {
			if i == len(tables) {
				tables = append(tables, table.New(append([]string{"point"}, pointTable.Heading...)...))
			}
			for _, row := range pointTable.Rows {
				tables[i].Rows = append(tables[i].Rows, append([]string{name}, row...))
			}
		}
	}
	return printTables(w, "\n"+s.Points[s.pointNames[0]].formatProvenance(), tables...)
}
