// Command controllerruntime is an operator with a defaulter and a validator for
// Pods. Its admission metrics are on the manager's /metrics, and the OTEL_*
// variables say where else its telemetry goes.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"log"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/otelwebhook/admission/examples/internal/imagepolicy"
	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/otelwebhook/registry"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	var serverOptions webhook.Options
	flag.StringVar(&serverOptions.Host, "webhook-host", "", "the address of the webhook server (default: all)")
	flag.IntVar(&serverOptions.Port, "webhook-port", webhook.DefaultPort, "the port of the webhook server")
	flag.StringVar(&serverOptions.CertDir, "cert-dir", "/etc/webhook/tls", "the directory with tls.crt and tls.key")
	enableHTTP2 := flag.Bool("enable-http2", false, "serve the webhooks over HTTP/2 too")
	metricsAddress := flag.String("metrics-bind-address", ":8080", "where to serve /metrics")
	probeAddress := flag.String("health-probe-bind-address", ":8081", "where to serve /readyz")
	scanner := flag.String("scanner", "", "the URL of an image scanner (optional)")
	flag.Parse()
	if !*enableHTTP2 {
		serverOptions.TLSOpts = append(serverOptions.TLSOpts, func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} })
	}
	ctrl.SetLogger(zap.New())
	ctx := ctrl.SetupSignalHandler()

	shutdown, err := exporters.Setup(ctx, exporters.WithPrometheusRegisterer(metrics.Registry))
	if err != nil {
		return err
	}
	// The manager stops its webhooks last, so flush only once Start has returned.
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		err = errors.Join(err, shutdown(ctx))
	}()

	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	hooks, err := registry.Watch(ctx, config)
	if err != nil {
		return err
	}
	observe := []otelwebhook.Option{
		otelwebhook.WithRegistry(hooks), otelwebhook.WithNamespaceLabel(), otelwebhook.WithPatchPaths(),
		otelwebhook.WithLogger(slog.New(logr.ToSlogHandler(ctrl.Log.WithName("admission")))),
	}
	serverOptions.TLSOpts = append(serverOptions.TLSOpts, otelwebhook.TLSOption(observe...))

	mgr, err := ctrl.NewManager(config, ctrl.Options{
		WebhookServer: otelwebhook.WrapServer(webhook.NewServer(serverOptions), observe...),
		Metrics: metricsserver.Options{
			BindAddress: *metricsAddress,
			// Only OpenMetrics carries exemplars. This field needs controller-runtime v0.25.2.
			HandlerOpts: []func(*promhttp.HandlerOpts){func(o *promhttp.HandlerOpts) { o.EnableOpenMetrics = true }},
		},
		HealthProbeBindAddress: *probeAddress,
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		ctrl.NewWebhookManagedBy(mgr, &corev1.Pod{}).
			WithDefaulter(podDefaulter{}).
			WithValidator(podValidator{imagepolicy.Policy{ScannerURL: *scanner}}).
			Complete(),
		mgr.AddReadyzCheck("webhooks", mgr.GetWebhookServer().StartedChecker()),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
