// This program is only built, for its size.
package main

import (
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

func main() {
	ctx := ctrl.SetupSignalHandler()
	_, _ = exporters.Setup(ctx)
	mgr, _ := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{WebhookServer: otelwebhook.WrapServer(webhook.NewServer(webhook.Options{}))})
	_ = mgr.Start(ctx)
}
