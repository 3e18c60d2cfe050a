//go:build e2e

package integration

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/otelwebhook/admission/examples/internal/apiserver"
	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// cluster is etcd and kube-apiserver.
type cluster struct {
	config     *rest.Config
	client     *kubernetes.Clientset
	kubeconfig string
	certDir    string // the webhooks' serving certificate
	caBundle   []byte
}

// startCluster uses the shipped TracingConfiguration, changed to sample everything.
func startCluster(t *testing.T, collector string) *cluster {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("set KUBEBUILDER_ASSETS to a directory with etcd and kube-apiserver, or run make e2e")
	}
	ctrl.SetLogger(logr.Discard())
	c := &cluster{certDir: t.TempDir()}
	tracing := strings.NewReplacer("127.0.0.1:4317", collector, "PerMillion: 10000", "PerMillion: 1000000").
		Replace(string(readFile(t, "../monitoring/apiserver-tracing.yaml")))
	if !strings.Contains(tracing, collector) {
		t.Fatal("apiserver-tracing.yaml does not have the endpoint that this test replaces")
	}
	env := &envtest.Environment{UseExistingCluster: new(false)}
	env.ControlPlane.GetAPIServer().Configure().
		Set("bind-address", "127.0.0.1").Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("tracing-config-file", writeFile(t, c.certDir, "tracing.yaml", []byte(tracing)))
	var err error
	c.config, err = env.Start()
	must(t, err)
	t.Cleanup(func() { must(t, env.Stop()) })

	c.kubeconfig = writeFile(t, c.certDir, "kubeconfig", env.KubeConfig)
	c.config.ContentType = runtime.ContentTypeProtobuf
	c.client = kubernetes.NewForConfigOrDie(c.config)
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	c.caBundle = certificate
	writeFile(t, c.certDir, "tls.crt", certificate)
	writeFile(t, c.certDir, "tls.key", key)
	return c
}

const timeoutSeconds = 3

// register makes a namespace whose Pods go to both hooks of p under policy.
func (c *cluster) register(t *testing.T, p *program, policy registration.FailurePolicyType) (namespace string) {
	meta := metav1.ObjectMeta{Name: strings.ToLower(fmt.Sprintf("%s-%s", p.service, policy))}
	webhook := func(h hook) registration.ValidatingWebhook {
		return registration.ValidatingWebhook{
			Name:         h.name,
			ClientConfig: registration.WebhookClientConfig{URL: new("https://" + p.address + h.path), CABundle: c.caBundle},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				Rule:       registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: meta.Name}},
			SideEffects:             new(registration.SideEffectClassNone),
			FailurePolicy:           &policy,
			TimeoutSeconds:          new(int32(timeoutSeconds)),
			AdmissionReviewVersions: []string{"v1"},
		}
	}
	ctx, create, admission := t.Context(), metav1.CreateOptions{}, c.client.AdmissionregistrationV1()
	_, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, create)
	must(t, err)
	_, err = admission.MutatingWebhookConfigurations().Create(ctx, &registration.MutatingWebhookConfiguration{
		ObjectMeta: meta, Webhooks: []registration.MutatingWebhook{apiserver.AsMutating(webhook(p.mutating))},
	}, create)
	must(t, err)
	_, err = admission.ValidatingWebhookConfigurations().Create(ctx, &registration.ValidatingWebhookConfiguration{
		ObjectMeta: meta, Webhooks: []registration.ValidatingWebhook{webhook(p.validating)},
	}, create)
	must(t, err)

	pods, dryRun := c.client.CoreV1().Pods(meta.Name), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	telemetrytest.Eventually(t, "both hooks to be called", func() bool {
		_, denial := pods.Create(ctx, newPod("probe", "app:latest"), dryRun)
		pod, err := pods.Create(ctx, newPod("probe", "app:1"), dryRun)
		return denial != nil && err == nil && len(pod.Labels) > 0
	})
	return meta.Name
}

func newPod(name, image string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}}}
}

// create tries to create pod, and reports whether it is then in the store.
func (c *cluster) create(ctx context.Context, t *testing.T, namespace string, pod *corev1.Pod) (stored bool, err error) {
	_, err = c.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	return c.stored(t, namespace, pod.Name), err
}

func (c *cluster) stored(t *testing.T, namespace, name string) bool {
	_, err := c.client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		must(t, err)
	}
	return err == nil
}
