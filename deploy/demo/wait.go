package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// await tries until it succeeds, the daemon exits or a minute has passed.
func (s *stage) await(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := try()
		if err == nil || ctx.Err() != nil || !s.daemon.Running() || time.Now().After(deadline) {
			return err
		}
	}
}

// gauges holds the daemon's gauges by name, summed over their labels.
type gauges map[string]float64

func (s *stage) awaitGauges(ctx context.Context, what string, reached func(gauges) bool) error {
	client := http.Client{Timeout: 10 * time.Second}
	return s.await(ctx, func() error {
		response, err := client.Get("http://" + s.listen + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		if err != nil {
			return err
		}
		g := gauges{}
		for name, family := range families {
			for _, series := range family.GetMetric() {
				g[name] += series.GetGauge().GetValue()
			}
		}
		if !reached(g) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
		return nil
	})
}

// settle waits until the daemon has read all that is now in the binlog, and owes nothing.
func (s *stage) settle(ctx context.Context) error {
	file, offset, err := s.mysql.BinlogPosition()
	if err != nil {
		return err
	}
	return s.awaitGauges(ctx, "the daemon to catch up", func(g gauges) bool {
		ahead := g["invalidator_read_file"] - float64(file)
		read := ahead > 0 || ahead == 0 && g["invalidator_read_offset"] >= float64(offset)
		return read && g["invalidator_pending"]+g["invalidator_dead_letters"] == 0
	})
}
