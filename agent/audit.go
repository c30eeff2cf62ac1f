package agent

import (
	"io"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"gopkg.in/natefinch/lumberjack.v2"

	"heddle/internal/agentapi"
)

const maxAuditFileMB = 16

type auditLog struct {
	file          io.Writer
	log           logrus.FieldLogger
	changeCounter *prometheus.CounterVec
}

func newAuditLog(path string, dryRun bool, log logrus.FieldLogger) *auditLog {
	a := &auditLog{file: io.Discard, log: log, changeCounter: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "heddle_agent_changes_total", Help: "Changes of a vCPU count, by outcome: done or failed.",
	}, []string{"vm", "outcome"})}
	if !dryRun {
		a.file = &lumberjack.Logger{Filename: path, MaxSize: maxAuditFileMB, MaxBackups: 1}
	}
	return a
}

func (a *auditLog) recordChange(entry agentapi.AuditEntry, failure error) {
	entry.Time = time.Now()
	log := a.log.WithField("why", entry.Reason)
	if failure == nil {
		log.Infof("VM %s: changed from %d to %d vCPUs", entry.VM, entry.Before, entry.After)
		a.changeCounter.WithLabelValues(entry.VM, "done").Inc()
	} else {
		entry.Error = failure.Error()
		log.WithError(failure).Warnf("VM %s: vCPU change failed: count before %d, after %d", entry.VM, entry.Before, entry.After)
		a.changeCounter.WithLabelValues(entry.VM, "failed").Inc()
	}
	if err := json.NewEncoder(a.file).Encode(entry); err != nil {
		a.log.WithError(err).Errorf("cannot write the audit log entry for VM %s", entry.VM)
	}
}
