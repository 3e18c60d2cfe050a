// This program is only built, for its size.
package main

import (
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	otelprom "github.com/otelwebhook/admission/exporters/prometheus"
	"github.com/otelwebhook/admission/otelwebhook"
)

func main() {
	ctx := ctrl.SetupSignalHandler()
	_, _ = otelprom.Setup(ctx, otelprom.WithRegisterer(metrics.Registry))
	mgr, _ := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{WebhookServer: otelwebhook.WrapServer(webhook.NewServer(webhook.Options{}))})
	_ = mgr.Start(ctx)
}
