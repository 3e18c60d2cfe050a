// This program is only built, for its size.
package main

import (
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	ctx := ctrl.SetupSignalHandler()
	mgr, _ := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{WebhookServer: webhook.NewServer(webhook.Options{})})
	_ = mgr.Start(ctx)
}
