package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// scrapeInterval is long enough for scrapes not to slow the daemon.
const scrapeInterval = 70 * time.Millisecond

// metrics is one scrape, by name without the prefix, summed over labels.
type metrics map[string]float64

func (p process) awaitReady(ctx context.Context) error {
	return p.await(ctx, "become ready", func() (bool, error) {
		response, err := http.Get("http://" + p.listen + "/readyz")
		if err != nil {
			return false, nil // not listening yet
		}
		return response.StatusCode == http.StatusOK, response.Body.Close()
	})
}

func (p process) scrape() (metrics, error) {
	response, err := http.Get("http://" + p.listen + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	sums := metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			sums[strings.TrimPrefix(name, "invalidator_")] += m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return sums, err
}

// awaitRead waits until the daemon has read all that is now in the binlog, and its metrics meet a condition.
func (l *lab) awaitRead(ctx context.Context, p process, goal string, met func(metrics) bool) error {
	file, offset, err := l.mysql.BinlogPosition()
	if err = errors.Join(err, p.awaitReady(ctx)); err != nil {
		return err
	}
	return p.await(ctx, goal, func() (bool, error) {
		time.Sleep(scrapeInterval)
		m, err := p.scrape()
		read := m["read_file"] > float64(file) || m["read_file"] == float64(file) && m["read_offset"] >= float64(offset)
		return read && met(m), err
	})
}

func (l *lab) settle(ctx context.Context, p process) error {
	return l.awaitRead(ctx, p, "settle", func(m metrics) bool { return m["pending"] == 0 })
}
