package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	handler                     http.Handler
	requests, prompt, generated *prometheus.CounterVec
	seconds                     *prometheus.HistogramVec
}

func newMetrics(queued func() float64) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "fovea_requests_in_flight", Help: "Chat requests that are running or waiting."}, queued)
	return &metrics{
		handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:  counter("fovea_requests_total", "Chat requests that have ended. Status 499 is a client that left.", "model", "status"),
		prompt:    counter("fovea_prompt_tokens_total", "Tokens read, with those of images.", "model"),
		generated: counter("fovea_generated_tokens_total", "Tokens written, with those of evidence and samples.", "model"),
		seconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "fovea_request_duration_seconds", Help: "From a request's arrival to the end of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2, 14),
		}, []string{"model"}),
	}
}

// count labels by the server's own names, so that clients cannot add series.
func (m *metrics) count(c *completion, status int) {
	name := c.model.Name
	if m.requests.WithLabelValues(name, strconv.Itoa(status)).Inc(); status != http.StatusOK {
		return
	}
	prompt, generated := c.spent()
	m.prompt.WithLabelValues(name).Add(float64(prompt))
	m.generated.WithLabelValues(name).Add(float64(generated))
	m.seconds.WithLabelValues(name).Observe(time.Since(c.started).Seconds())
}
