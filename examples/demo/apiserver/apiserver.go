// Package apiserver runs the API server's own admission plugins and converter in
// process. They call a TLS webhook, and judge its answer, as kube-apiserver does.
package apiserver

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"reflect"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/trace"
	registration "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

func init() {
	// The plugins log every denial, and pause after each failure that they ignore.
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil
}

// Webhook is the one webhook that a Server calls.
type Webhook struct {
	Name           string
	URL            string
	CABundle       []byte
	Mutating       bool
	ReviewVersion  string // "v1" or "v1beta1"
	FailurePolicy  registration.FailurePolicyType
	TimeoutSeconds int32
}

// BundleOf returns the CABundle for a test server.
func BundleOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// Server is the admission stage of an API server.
type Server struct {
	plugin *generic.Webhook
	tracer trace.Tracer
}

// Start returns a Server that runs until ctx ends and traces to provider.
func Start(ctx context.Context, hook Webhook, provider trace.TracerProvider) (*Server, error) {
	plugin, configuration, err := hook.plugin()
	if err != nil {
		return nil, err
	}
	client := fake.NewClientset(configuration)
	factory := informers.NewSharedInformerFactory(client, 0)
	plugin.SetAuthenticationInfoResolverWrapper(webhook.NewDefaultAuthenticationInfoResolverWrapper(nil, nil, nil, provider))
	plugin.SetExternalKubeClientSet(client)
	plugin.SetExternalKubeInformerFactory(factory)
	if err := plugin.ValidateInitialization(); err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	if !plugin.WaitForReady() {
		return nil, errors.New("the admission plugin did not load its configuration")
	}
	return &Server{plugin: plugin, tracer: provider.Tracer("apiserver")}, nil
}

func (h Webhook) plugin() (*generic.Webhook, runtime.Object, error) {
	objectMeta := metav1.ObjectMeta{Name: h.Name}
	w := registration.ValidatingWebhook{
		Name: h.Name,
		ClientConfig: registration.WebhookClientConfig{
			URL:      &h.URL,
			CABundle: h.CABundle,
		},
		Rules: []registration.RuleWithOperations{{
			Operations: []registration.OperationType{registration.OperationAll},
			Rule:       registration.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*"}},
		}},
		NamespaceSelector:       &metav1.LabelSelector{},
		ObjectSelector:          &metav1.LabelSelector{},
		SideEffects:             new(registration.SideEffectClassNone),
		FailurePolicy:           &h.FailurePolicy,
		TimeoutSeconds:          &h.TimeoutSeconds,
		AdmissionReviewVersions: []string{h.ReviewVersion},
	}
	if !h.Mutating {
		plugin, err := validating.NewValidatingAdmissionWebhook(nil)
		if err != nil {
			return nil, nil, err
		}
		return plugin.Webhook, &registration.ValidatingWebhookConfiguration{ObjectMeta: objectMeta, Webhooks: []registration.ValidatingWebhook{w}}, nil
	}
	plugin, err := mutating.NewMutatingWebhook(nil)
	if err != nil {
		return nil, nil, err
	}
	return plugin.Webhook, &registration.MutatingWebhookConfiguration{ObjectMeta: objectMeta, Webhooks: []registration.MutatingWebhook{AsMutating(w)}}, nil
}

// AsMutating returns a mutating webhook with the settings of a validating one.
func AsMutating(w registration.ValidatingWebhook) registration.MutatingWebhook {
	return registration.MutatingWebhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
		SideEffects: w.SideEffects, FailurePolicy: w.FailurePolicy, TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
	}
}

// Object is a built-in object, or an unstructured custom one.
type Object interface {
	runtime.Object
	metav1.Object
}

// Admit runs the creation or deletion of object through admission, under a new
// span. It patches object in place, and returns the error that the client would get.
func (s *Server) Admit(ctx context.Context, operation admission.Operation, object Object) error {
	kind := object.GetObjectKind().GroupVersionKind()
	if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		kind = kinds[0]
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	ctx, span := s.tracer.Start(ctx, string(operation)+" "+resource.Resource, trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	var current, old runtime.Object = object, nil
	if operation == admission.Delete {
		current, old = nil, object
	}
	return s.plugin.Dispatch(ctx, admission.NewAttributesRecord(current, old,
		kind, object.GetNamespace(), object.GetName(), resource, "", operation, nil, false,
		&user.DefaultInfo{Name: "system:serviceaccount:shop:deployer"},
	), objectInterfaces)
}

// objectInterfaces stands in for the API server's scheme, which converts a patched
// object to an internal type. Here the two types are the same.
var objectInterfaces = &admission.RuntimeObjectInterfaces{
	ObjectCreater: scheme.Scheme, ObjectTyper: scheme.Scheme, ObjectDefaulter: scheme.Scheme,
	ObjectConvertor: copier{scheme.Scheme}, EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
}

type copier struct{ *runtime.Scheme }

func (copier) Convert(in, out, _ any) error {
	if from := reflect.ValueOf(in); from.Type() == reflect.TypeOf(out) { // A patch may have changed the kind.
		reflect.ValueOf(out).Elem().Set(from.Elem())
	}
	return nil
}
