// Package output keeps a reader of standard output or error that stalls from holding up
// the proxy, and keeps bodies out of both.
package output

import (
	"bufio"
	"context"
	"io"
	"log"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"k8s.io/klog/v2"
)

const (
	// A stream's queue holds a whole batch of events.
	maxLines, maxBytes = 8192, 2 << 20
	// flushTime is how long the last lines may delay the exit.
	flushTime = time.Second
)

// Detach replaces os.Stdout and os.Stderr with pipes that never block, and has all logs
// go to the latter. Lines that find no room are dropped and counted. Call flush before exit.
func Detach() (flush func(), err error) {
	stdout, err := detach(&os.Stdout)
	if err != nil {
		return func() {}, err
	}
	stderr, err := detach(&os.Stderr)
	if err != nil {
		return stdout.flush, err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("exporting telemetry", "error", err) }))
	// net/http's client quotes there what a server sends after its answer.
	log.SetOutput(io.Discard)

	_, err = otel.Meter("github.com/otelwebhook/admission/cmd/otelwebhook-proxy").Int64ObservableCounter("otelwebhook.proxy.output.dropped",
		metric.WithUnit("{line}"), metric.WithDescription("Lines of standard output and error that were dropped because nobody read them."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			observer.Observe(stdout.dropped.Load(), metric.WithAttributes(attribute.String("log.iostream", "stdout")))
			observer.Observe(stderr.dropped.Load(), metric.WithAttributes(attribute.String("log.iostream", "stderr")))
			return nil
		}))
	return func() {
		var flushing sync.WaitGroup
		flushing.Go(stdout.flush)
		flushing.Go(stderr.flush)
		flushing.Wait()
	}, err
}

// stream copies lines from a pipe to a file, through a queue.
type stream struct {
	pipe    *os.File
	lines   chan []byte
	queued  atomic.Int64 // bytes
	dropped atomic.Int64
	written chan struct{}
}

func detach(file **os.File) (*stream, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &stream{pipe: writer, lines: make(chan []byte, maxLines), written: make(chan struct{})}
	go s.fill(bufio.NewReader(reader))
	go s.empty(*file)
	*file = writer
	return s, nil
}

func (s *stream) fill(pipe *bufio.Reader) {
	defer close(s.lines)
	for {
		line, err := pipe.ReadBytes('\n')
		if err != nil {
			return
		}
		if len(s.lines) == maxLines || s.queued.Load() > maxBytes {
			s.dropped.Add(1)
			continue
		}
		s.queued.Add(int64(len(line)))
		s.lines <- line
	}
}

func (s *stream) empty(file io.Writer) {
	defer close(s.written)
	for line := range s.lines {
		if _, err := file.Write(line); err != nil {
			s.dropped.Add(1)
		}
		s.queued.Add(-int64(len(line)))
	}
}

func (s *stream) flush() {
	_ = s.pipe.Close()
	select {
	case <-s.written:
	case <-time.After(flushTime):
	}
}
