package cache

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	sent, existed, scanned, swept *prometheus.CounterVec
	up, sweeping                  *prometheus.Desc
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		sent:     counter("invalidator_keys_sent_total", "Keys and hash fields that Redis was told to delete, outside sweeps.", "rule", "cache"),
		existed:  counter("invalidator_keys_existed_total", "Keys and hash fields sent that existed.", "rule", "cache"),
		scanned:  counter("invalidator_keys_scanned_total", "Keys that SCAN returned to sweeps.", "cache"),
		swept:    counter("invalidator_keys_swept_total", "Keys, hash fields and counters that sweeps deleted or incremented.", "cache"),
		up:       prometheus.NewDesc("invalidator_cache_up", "1 if every shard takes deletes.", []string{"cache"}, nil),
		sweeping: prometheus.NewDesc("invalidator_sweeps_running", "Patterns in the pass under way or waiting for the next.", []string{"cache"}, nil),
	}
}

func (m *metrics) count(cache, rule string, out *outcome) {
	if out.sent > 0 {
		m.sent.WithLabelValues(rule, cache).Add(float64(out.sent))
		m.existed.WithLabelValues(rule, cache).Add(float64(out.existed))
	}
}

// Describe implements prometheus.Collector.
func (s *Set) Describe(descs chan<- *prometheus.Desc) {
	for _, counter := range s.counters() {
		counter.Describe(descs)
	}
	descs <- s.up
	descs <- s.sweeping
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(values chan<- prometheus.Metric) {
	for _, counter := range s.counters() {
		counter.Collect(values)
	}
	for _, c := range s.caches {
		up := 0.0
		if c.layout.Load() != nil && c.Health().whole() {
			up = 1
		}
		values <- prometheus.MustNewConstMetric(s.up, prometheus.GaugeValue, up, c.name)
		values <- prometheus.MustNewConstMetric(s.sweeping, prometheus.GaugeValue, float64(c.sweeps.patterns.Load()), c.name)
	}
}

func (m *metrics) counters() []*prometheus.CounterVec {
	return []*prometheus.CounterVec{m.sent, m.existed, m.scanned, m.swept}
}
