// Package imagepolicy is the business logic of both example webhooks, and the
// part that you replace with your own.
package imagepolicy

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/otelwebhook/admission/otelwebhook"
)

// The label that the mutating hooks add to a Pod without one.
const (
	TeamLabel   = "team"
	DefaultTeam = "unassigned"
)

// Policy decides which images may run.
type Policy struct {
	// ScannerURL, if set, is asked about each image with GET ?image=NAME. It
	// answers 200 for a clean image and 403 for a vulnerable one.
	ScannerURL string
}

const scanTimeout = 5 * time.Second

// The instrumented transport puts the scanner's time under the admission span.
var scannerClient = &http.Client{Transport: otelhttp.NewTransport(http.DefaultTransport)}

// Check returns warnings for the user, and an error unless the Pod may run.
func (p Policy) Check(ctx context.Context, pod *corev1.Pod) (warnings []string, denial *apierrors.StatusError) {
	trace.SpanFromContext(ctx).SetAttributes(attribute.Int("example.container_count", len(pod.Spec.Containers)))
	for _, container := range pod.Spec.Containers {
		if strings.HasSuffix(container.Image, ":latest") {
			otelwebhook.SetRule(ctx, "pinned-images")
			return nil, deny("LatestTag", container.Image+" must be pinned to a version")
		}
		if !strings.ContainsAny(path.Base(container.Image), ":@") { // This rule only warns, for now.
			otelwebhook.SetRule(ctx, "tagged-images")
			warnings = append(warnings, container.Image+" has no tag")
		}
		if p.ScannerURL == "" {
			continue
		}
		switch status, err := p.scan(ctx, container.Image); {
		case err != nil:
			// Code 500 tells the webhook's own failure from a policy's denial.
			return nil, apierrors.NewInternalError(err)
		case status == http.StatusForbidden:
			otelwebhook.SetRule(ctx, "scanned-images")
			return nil, deny("VulnerableImage", container.Image+" has known vulnerabilities")
		case status != http.StatusOK:
			return nil, apierrors.NewInternalError(fmt.Errorf("the image scanner answered %d", status))
		}
	}
	return warnings, nil
}

// deny gives the reason in one CamelCase word, which becomes admission.reason.
func deny(reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusForbidden, Reason: reason, Message: message}}
}

func (p Policy) scan(ctx context.Context, image string) (status int, err error) {
	// controller-runtime cancels ctx when it shuts down, and the answer still counts then.
	// A scan that failed over that would deny writes in every rollout.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.ScannerURL+"?image="+url.QueryEscape(image), nil)
	if err != nil {
		return 0, err
	}
	response, err := scannerClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
