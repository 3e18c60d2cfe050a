package certificate

import (
	"context"
	"log/slog"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// FromSecret follows one Secret until ctx ends. It need not exist yet. The requests name
// it, so a role that is limited to it by resourceNames is enough.
func FromSecret(ctx context.Context, config *rest.Config, namespace, name string) (*Current, error) {
	scheme := runtime.NewScheme()
	if err := core.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &core.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	c := new(Current)
	offer := func(object any) {
		data := object.(*core.Secret).Data
		if chain := data[core.TLSCertKey]; len(chain) > 0 {
			c.offer(chain, data[core.TLSPrivateKeyKey])
		} else if chain := data["server-cert.pem"]; len(chain) > 0 { // as Knative has it
			c.offer(chain, data["server-key.pem"])
		} else {
			slog.Warn("the Secret has no tls.crt", "namespace", namespace, "name", name)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, "secrets", namespace, fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType:    new(core.Secret),
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: offer, UpdateFunc: func(_, object any) { offer(object) }},
	})
	slog.Info("waiting for a certificate in a Secret", "namespace", namespace, "name", name)
	go informer.RunWithContext(ctx)
	return c, nil
}
