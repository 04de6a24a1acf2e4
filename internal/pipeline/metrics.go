package pipeline

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"invalidator/retry"
)

type counters struct {
	commitToDelete          *prometheus.HistogramVec
	replays, lookupFailures *prometheus.CounterVec
	gaps, saveFailures      prometheus.Counter
}

func newCounters() counters {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "invalidator_" + name, Help: help}
	}
	return counters{
		commitToDelete: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "invalidator_commit_to_delete_seconds",
			Help:    "From the oldest commit in a batch to its first delete.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 18),
		}, []string{"cache"}),
		replays:        prometheus.NewCounterVec(counter("replays_total", "Replays of the binlog begun."), []string{"cache"}),
		lookupFailures: prometheus.NewCounterVec(counter("lookup_failures_total", "Lookups that failed."), []string{"rule"}),
		gaps:           prometheus.NewCounter(counter("gaps_total", "Times that changes went missing and every rule was swept.")),
		saveFailures:   prometheus.NewCounter(counter("checkpoint_failures_total", "Checkpoints that could not be stored.")),
	}
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("invalidator_"+name, help, labels, nil)
}

var (
	oldestChange   = gauge("oldest_change_age_seconds", "Age of the oldest change whose keys are not yet deleted, retries and dead letters included.")
	pending        = gauge("pending", "Pieces of work in hand: 0 exactly when no delete, lookup, retry, replay or sweep is waiting or under way.")
	leader         = gauge("leader", "1 on the process that reads the binlog.")
	streamUp       = gauge("stream_up", "1 while the binlog is open.")
	lastEvent      = gauge("last_event_age_seconds", "Time since the last event or heartbeat.")
	readFile       = gauge("read_file", "Number of the binlog file being read.")
	readOffset     = gauge("read_offset", "Offset of the last transaction boundary read.")
	secondsPending = gauge("second_deletes_pending", "Keys in memory that await their second delete.")
	sweepsPending  = gauge("sweeps_pending", "Patterns that are being swept, or wait for the next pass.")
	replaysPending = gauge("replays_pending", "1 while a cache is owed a stretch of the binlog.", "cache")
	retriesPending = gauge("retries_pending", "Tasks in the retry topic and table that have attempts left.")
	deadLetters    = gauge("dead_letters", "Unresolved dead letters.")
	sweepsOwed     = gauge("sweeps_owed", "1 for a rule whose sweep: false left keys that may be stale.", "rule")
	rulesBroken    = gauge("rules_broken", "1 for a rule whose table or column has gone.", "rule")
	rulesInvalid   = gauge("rules_file_invalid", "1 while the rules file is refused and older rules are in force.")
	replicaLag     = gauge("replica_lag_seconds", "Time since the first transaction was read that a replica does not show.", "replica")
	replicaUp      = gauge("replica_up", "1 while a replica answers.", "replica")
)

// Describe leaves the collector unchecked, since a standby reports less than a leader.
func (p *Pipeline) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (p *Pipeline) Collect(ch chan<- prometheus.Metric) {
	for _, c := range []prometheus.Collector{p.commitToDelete, p.replays, p.lookupFailures, p.gaps, p.saveFailures} {
		c.Collect(ch)
	}
	report := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	t := p.term.Load()
	var v view
	var letters retry.Backlog
	if t != nil {
		v = t.ledger.view()
	}
	retries := p.retries() // after the ledger, since work moves from there to here
	if t != nil {
		letters = p.Table.Letters()
		t.collect(v, report)
		report(deadLetters, float64(letters.Tasks))
	}
	if t == nil && !p.standby.Load() || t != nil && (v.Resume == nil || v.Backlog) {
		v.holds++ // there may be work that has not been read yet
	}
	report(leader, one(t != nil))
	report(pending, float64(v.holds)+float64(retries.Tasks))
	report(retriesPending, float64(retries.Tasks))
	report(oldestChange, age(earlier(v.oldest, retries.Plus(letters).Oldest)))
	report(rulesInvalid, one(p.Rules.Invalid()))
}

func (t *term) collect(v view, report func(*prometheus.Desc, float64, ...string)) {
	report(streamUp, one(t.stream.Connected()))
	report(lastEvent, age(v.heardAt))
	report(secondsPending, float64(v.items[secondDelete]))
	report(sweepsPending, float64(v.items[sweeping]))
	for _, l := range t.lanes {
		_, first := v.debts[account{l.name, firstDeletes}]
		_, second := v.debts[account{l.name, secondDeletes}]
		report(replaysPending, one(first || second), l.name)
	}
	for _, rule := range t.withheld.rules() {
		report(sweepsOwed, 1, rule)
	}
	for _, replica := range t.clock.Replicas() {
		report(replicaLag, replica.Lag.Seconds(), replica.Address)
		report(replicaUp, one(replica.Reachable), replica.Address)
	}
	if v.Resume == nil {
		return
	}
	report(readFile, float64(v.Resume.File))
	report(readOffset, float64(v.Resume.Offset))
	for _, rule := range t.broken.rules() {
		report(rulesBroken, 1, rule)
	}
}

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func age(of time.Time) float64 {
	if of.IsZero() {
		return 0
	}
	return max(time.Since(of), 0).Seconds()
}
