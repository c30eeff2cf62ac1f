package workload

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"heddle/internal/job"
)

const (
	grepColumns     = "rowKey STRING, field STRING"
	rankingsColumns = "pageRank INT, pageURL STRING, avgDuration INT"
	visitsColumns   = "sourceIP STRING, destURL STRING, visitDate STRING, adRevenue DECIMAL(18,2), userAgent STRING, " +
		"countryCode STRING, languageCode STRING, searchWord STRING, duration INT"
)

// hiveQuery is one of the four queries, in HiveQL.
type hiveQuery struct {
	tables []hiveTable
	// separator delimits the output columns.
	separator, text string
	reduceCount     int
}

// hiveTable is a table stored in dir, relative to the input directory.
type hiveTable struct{ name, dir, columns string }

var (
	hiveGrep = hiveQuery{
		tables: []hiveTable{{"heddle_grep", "", grepColumns}}, separator: "|",
		text: "SELECT rowKey, field FROM heddle_grep WHERE field LIKE '%XYZ%'",
	}
	hiveSelect = hiveQuery{
		tables: []hiveTable{{"heddle_rankings", "", rankingsColumns}}, separator: `\t`,
		text: "SELECT pageRank, pageURL FROM heddle_rankings WHERE pageRank > 10",
	}
	hiveAggregation = hiveQuery{
		tables: []hiveTable{{"heddle_uservisits", "", visitsColumns}}, separator: `\t`, reduceCount: 1,
		text: "SELECT sourceIP, SUM(adRevenue) FROM heddle_uservisits GROUP BY sourceIP",
	}
	hiveJoin = hiveQuery{
		tables:    []hiveTable{{"heddle_rankings", "rankings", rankingsColumns}, {"heddle_uservisits", "uservisits", visitsColumns}},
		separator: `\t`, reduceCount: 1,
		text: `SELECT v.sourceIP AS visitor, CAST(CAST(SUM(r.pageRank) AS DECIMAL(19,0)) / COUNT(*) AS DECIMAL(18,2)) AS meanRank, SUM(v.adRevenue) AS revenue
FROM heddle_rankings r JOIN heddle_uservisits v ON r.pageURL = v.destURL
WHERE v.visitDate >= '1999-01-01' AND v.visitDate <= '2000-01-01'
GROUP BY v.sourceIP ORDER BY revenue DESC, visitor`,
	}
)

// buildSteps uses temporary external tables, so they are session-scoped and Hive never deletes their files.
func (q hiveQuery) buildSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	for _, dir := range []string{p.Input, p.Output} {
		// The Hive client splits statements and substitutes variables before parsing, so escaping is unreliable.
		if strings.ContainsAny(dir, "'\"`\\;$") || strings.ContainsFunc(dir, unicode.IsControl) {
			return nil, fmt.Errorf(`%s: the path %q is invalid for Hive: it must contain no quote, backslash, ";", "$" or control character`, b.Name, dir)
		}
	}
	step := newStep(q.reduceCount, p.Output)
	var script strings.Builder
	for _, table := range q.tables {
		dir := path.Join(p.Input, table.dir)
		step.Inputs = append(step.Inputs, dir)
		fmt.Fprintf(&script, "CREATE TEMPORARY EXTERNAL TABLE %s (%s)\nROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE LOCATION '%s';\n",
			table.name, table.columns, dir)
	}
	fmt.Fprintf(&script, "INSERT OVERWRITE DIRECTORY '%s' ROW FORMAT DELIMITED FIELDS TERMINATED BY '%s' STORED AS TEXTFILE\n%s;\n", p.Output, q.separator, q.text)
	step.Hive = &job.Hive{Script: script.String()}
	return []job.Step{step}, checkNoArguments(b)
}
