// Command nethttp is an admission webhook on net/http, with a validating and a
// mutating hook for Pods. The OTEL_* variables say where its telemetry goes.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/otelwebhook/admission/examples/internal/imagepolicy"
	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	address := flag.String("address", ":8443", "where to listen")
	certDir := flag.String("cert-dir", "/etc/webhook/tls", "the directory with tls.crt and tls.key")
	scanner := flag.String("scanner", "", "the URL of an image scanner (optional)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	shutdown, err := exporters.Setup(ctx)
	if err != nil {
		return err
	}
	// Deferred, so that the last calls are flushed after the server has stopped.
	defer func() { err = errors.Join(err, within(5*time.Second, shutdown)) }()

	// The names are those in the webhook configurations.
	mux := http.NewServeMux()
	mux.Handle("/validate", otelwebhook.NewHandler(validate(imagepolicy.Policy{ScannerURL: *scanner}),
		otelwebhook.WithName("images.nethttp.example.com"), otelwebhook.WithType(otelwebhook.Validating)))
	mux.Handle("/mutate", otelwebhook.NewHandler(podHook(mutate),
		otelwebhook.WithName("team.nethttp.example.com"), otelwebhook.WithType(otelwebhook.Mutating)))
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})

	server := &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() {
		failed <- server.ListenAndServeTLS(filepath.Join(*certDir, "tls.crt"), filepath.Join(*certDir, "tls.key"))
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return within(20*time.Second, server.Shutdown)
	}
}

func within(timeout time.Duration, stop func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return stop(ctx)
}
