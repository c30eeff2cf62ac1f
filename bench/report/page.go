package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"strings"

	"github.com/google/renameio/v2"

	"heddle/bench/record"
	"heddle/bench/report/chart"
	"heddle/internal/table"
)

//go:embed page.html
var pageTemplate string

// page is the data of page.html: a self-contained HTML file without scripts or external resources.
type page struct {
	Title, Conclusion, Description string
	Errors                         []error
	Plots                          []plot
	Tables                         []*table.Table
	Methodology                    []string
	Versions                       map[string]string
}

// plot is a chart on a page. Name is the base name of its SVG and CSV downloads.
type plot struct {
	Name, Title, Caption string
	chart                *chart.Chart
}

func encodeDataURL(mediaType string, file []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(file))
}

// BuildSVGURL returns the chart's SVG as a data URL. page.html calls it.
func (p plot) BuildSVGURL() (template.URL, error) {
	file, err := p.chart.RenderSVG()
	return encodeDataURL("image/svg+xml", file), err
}

// BuildCSVURL returns the chart's CSV as a data URL. page.html calls it.
func (p plot) BuildCSVURL() (template.URL, error) {
	file, err := p.chart.EncodeCSV()
	return encodeDataURL("text/csv", file), err
}

func (p page) writeFile(path string) error {
	// Parse the template here, not at package initialisation, because every map task starts this executable.
	layout, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := layout.Execute(&text, p); err != nil {
		return err
	}
	return renameio.WriteFile(path, text.Bytes(), 0o644)
}

func (s Summary) buildPage() page {
	checks := "Locality comes from the JobHistory server, and every job's output was checked."
	if s.Engine == record.BackendSimulator {
		checks = "No job really ran."
	}
	if plottedArms := s.listPlottedArms(); len(plottedArms) < len(s.armNames) {
		checks += " Figures with a colour for each arm have room only for " + strings.Join(plottedArms, ", ") + "."
	}
	return page{
		Title: s.Experiment, Conclusion: s.formatConclusion() + " " + s.formatProvenance(), Description: s.run.Description, Errors: s.trialErrors,
		Plots: s.buildPlots(), Tables: s.buildTables(), Versions: s.run.Versions,
		Methodology: append(strings.Split(s.formatMethodology(), "\n"),
			"In each repeat, every arm ran the same jobs on the same input. A job's time starts when it was due. "+checks,
			"Tables hold medians over an arm's runs, and ranges its lowest and highest. Failed and preempted are the worst run's.",
			"The settings are in "+record.ExperimentFile+", and the raw records in trials, beside this page."),
	}
}
