package cosbench

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"heddle/internal/textfile"
)

// Input limits, far above the values in real workloads.
const (
	maxFileBytes       = 8 << 20
	maxWorkers         = 50_000
	maxStageOperations = 1000
	maxOperations      = 20_000
	maxSeconds         = 365 * 24 * 3600
	maxWarnings        = 20
)

// parser stores the first error in err, so that its methods need no error returns.
type parser struct {
	err            error
	warnings       []string
	operationCount int
}

func (r *parser) checkCondition(ok bool, e *element, format string, args ...any) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("line %d: <%s>: %s", e.line, e.name, fmt.Sprintf(format, args...))
	}
}

func (r *parser) addWarning(e *element, format string, args ...any) {
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, fmt.Sprintf("line %d: <%s>: %s", e.line, e.name, fmt.Sprintf(format, args...)))
	}
}

func (r *parser) parseInt(e *element, name, text string, defaultValue, minValue, maxValue int64) int64 {
	if text == "" {
		return defaultValue
	}
	number, err := strconv.ParseInt(text, 10, 64)
	r.checkCondition(err == nil && number >= minValue && number <= maxValue, e, "%s is %q, expected an integer from %d to %d", name, text, minValue, maxValue)
	return min(max(number, minValue), maxValue)
}

func (r *parser) parseCount(e *element, name string, defaultValue, maxValue int64) int64 {
	return r.parseInt(e, name, e.attributes[name], defaultValue, 0, maxValue)
}

func (r *parser) parseSeconds(e *element, name string) time.Duration {
	return time.Duration(r.parseCount(e, name, 0, maxSeconds)) * time.Second
}

// Load reads and parses the workload file at path. It opens no connection and executes no trigger.
func Load(path string) (*Workload, error) {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse parses the workload XML in text. path is used in error messages and for Workload.Path.
func Parse(path string, text []byte) (*Workload, error) {
	var r parser
	root, err := r.parseXML(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	w := &Workload{Path: path, Name: cmp.Or(root.attributes["name"], "workload")}
	outer := r.newScope(scope{}, root)
	for _, workflow := range root.findChildren("workflow") {
		inner := r.newScope(outer, workflow)
		for _, stage := range workflow.children {
			w.Stages = append(w.Stages, r.parseStage(stage, r.newScope(inner, stage)))
		}
	}
	r.checkCondition(len(w.Stages) > 0, root, "has no <workflow> with a <workstage>")
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", path, r.err)
	}
	w.Warnings = r.warnings
	return w, nil
}

func (r *parser) parseStage(e *element, s scope) Stage {
	stage := Stage{Name: cmp.Or(e.attributes["name"], "stage"), Pause: r.parseSeconds(e, "closuredelay")}
	initialCount := r.operationCount
	for _, child := range e.findChildren("work") {
		if r.err != nil {
			break
		}
		work := r.parseWork(child, r.newScope(s, child))
		if stage.Name == "delay" && stage.Pause > 0 && len(work.Operations) > 0 {
			r.addWarning(child, `skipped: a stage named "delay" only waits for closuredelay`)
			work.Operations = nil
		}
		stage.Works, r.operationCount = append(stage.Works, work), r.operationCount+len(work.Operations)
		r.checkCondition(r.operationCount <= maxOperations, child, "exceeds the limit of %d operations in a workload", maxOperations)
	}
	r.checkCondition(len(stage.Works) > 0 || stage.Pause > 0, e, "has no <work>")
	r.checkCondition(r.operationCount-initialCount <= maxStageOperations && stage.countWorkers() <= maxWorkers, e,
		"exceeds the limit of %d operations or %d workers", maxStageOperations, maxWorkers)
	return stage
}

func (r *parser) parseWork(e *element, s scope) Work {
	kind := cmp.Or(e.getLowercaseAttribute("type"), "normal")
	w := Work{Name: cmp.Or(e.attributes["name"], kind), Line: e.line, Workers: 1}
	if kind == "delay" {
		return w
	}
	r.checkCondition(e.attributes["workers"] != "", e, "attribute workers is required")
	w.Workers = int(r.parseInt(e, "workers", e.attributes["workers"], 1, 1, maxWorkers))
	w.Interval, w.Storage = cmp.Or(r.parseSeconds(e, "interval"), 5*time.Second), r.parseStorage(e, s)
	if e.attributes["driver"] != "" {
		r.addWarning(e, "attribute driver is ignored: use --via to select the load generator hosts")
	}
	var failureLimitPPM int64
	if (Operation{Type: kind}).IsBulk() {
		w.Operations = []Operation{r.parseBulkOperation(e, s, kind)}
	} else {
		if kind != "normal" {
			r.addWarning(e, "type %q is treated as normal", kind)
		}
		w.Operations = r.parseOperations(e, s, w.Workers)
	}
	if w.IsNormal() {
		failureLimitPPM = 200_000
		r.parseLimits(e, &w)
	}
	// COSBench writes afr=-1 when the attribute is unset.
	if afr := r.parseInt(e, "afr", e.attributes["afr"], -1, -1, 1e6); afr >= 0 {
		failureLimitPPM = afr
	}
	w.FailureLimit = float64(failureLimitPPM) / 1e6
	return w
}

func (r *parser) parseLimits(e *element, w *Work) {
	if w.Runtime = r.parseSeconds(e, "runtime"); w.Runtime > 0 {
		w.RampUp, w.RampDown = r.parseSeconds(e, "rampup"), r.parseSeconds(e, "rampdown")
	}
	w.TotalOps, w.TotalBytes = r.parseCount(e, "totalops", 0, math.MaxInt64), r.parseCount(e, "totalbytes", 0, math.MaxInt64)
	r.checkCondition(w.Runtime > 0 || w.TotalOps > 0 || w.TotalBytes > 0, e, "has no stop condition: set runtime, totalOps or totalBytes")
	for _, total := range []int64{w.TotalOps, w.TotalBytes} {
		r.checkCondition(total == 0 || total >= int64(w.Workers), e, "totalOps or totalBytes of %d cannot be divided among %d workers", total, w.Workers)
	}
}

func (r *parser) parseOperations(work *element, s scope, workers int) (operations []Operation) {
	sum, hasBulkOperation := 0, false
	for _, e := range work.findChildren("operation") {
		ratio := int(r.parseCount(e, "ratio", 100, 100))
		if ratio == 0 {
			continue
		}
		op := r.parseOperation(e, r.newScope(s, e))
		if !op.IsBulk() {
			r.applyDivision(e, &op, cmp.Or(e.getLowercaseAttribute("division"), work.getLowercaseAttribute("division"), "none"), workers)
		}
		op.Ratio, sum, hasBulkOperation = ratio, sum+ratio, hasBulkOperation || op.IsBulk()
		operations = append(operations, op)
	}
	r.checkCondition(sum == 100, work, "operation ratios sum to %d, expected 100", sum)
	r.checkCondition(!hasBulkOperation || len(operations) == 1, work, "init, prepare, cleanup and dispose cannot be mixed with other operations")
	return operations
}
