// Package inject puts the proxy into a webhook's manifests. It contacts no cluster, and
// where the manifests leave a doubt it refuses.
package inject

import (
	"errors"
	"fmt"
	"slices"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/manifests"
)

// Options are what the flags say.
type Options struct {
	Image string
	// Service has what the operator has said of it, which may be nothing.
	Service                       ServiceRef
	CertFile, KeyFile, CertSecret string
	PodMonitor                    bool
	// ProxyArgs are further arguments, each in the form --flag=value.
	ProxyArgs []string
}

// ServiceRef names a Service's port. An empty field is not known.
type ServiceRef struct {
	Namespace, Name string
	Port            int32
}

// Result is the manifests with the proxy, and what to tell the operator.
type Result struct {
	Manifests         []byte
	Changes, Warnings []string
}

// kinds are those that are read or written.
var kinds = []string{
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
	"CustomResourceDefinition.apiextensions.k8s.io", "Deployment.apps", "DaemonSet.apps", "StatefulSet.apps",
	"Service", "ServiceAccount", "Secret", "NetworkPolicy.networking.k8s.io", "PodMonitor.monitoring.coreos.com",
	"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
}

// injection is one run.
type injection struct {
	Options
	Result
	stream *manifests.Stream
	*webhook
}

// Into returns input with the proxy in front of its webhook. An error is one line that
// says what is missing.
func Into(input []byte, options Options) (*Result, error) {
	stream, err := manifests.Read(input, kinds...)
	if err != nil {
		return nil, err
	}
	if len(stream.Objects) == 0 {
		return nil, errors.New("standard input has no Service and no workload: pipe the webhook's manifests into this command")
	}
	in := &injection{Options: options, stream: stream}
	if in.webhook, err = findWebhook(stream, options.Service); err != nil {
		return nil, err
	}
	policies, err := in.findPolicies()
	if err != nil {
		return nil, err
	}

	if in.proxy == nil {
		err = in.addProxy(policies)
	} else {
		err = in.updateProxy()
	}
	if err != nil {
		return nil, err
	}
	listen := in.proxy.Ports[0]
	in.moveService(listen)
	in.admitCallers(policies, listen)
	in.grantAccess()
	if options.PodMonitor {
		in.addPodMonitor()
	}
	in.Manifests, err = stream.Bytes()
	return &in.Result, err
}

func (in *injection) changed(o fmt.Stringer, format string, args ...any) {
	in.Changes = append(in.Changes, o.String()+": "+fmt.Sprintf(format, args...))
}

func (in *injection) warn(format string, args ...any) {
	in.Warnings = append(in.Warnings, fmt.Sprintf(format, args...))
}

// objects returns those of the given kinds that are in the webhook's namespace, or have none.
func objects(stream *manifests.Stream, namespace string, kinds ...string) (found []*manifests.Object) {
	for _, o := range stream.Objects {
		if slices.Contains(kinds, o.Kind) && (o.Namespace == namespace || o.Namespace == "" || namespace == "") {
			found = append(found, o)
		}
	}
	return found
}

// named returns the object of a kind and name in the webhook's namespace, or nil.
func (in *injection) named(kind, name string) *manifests.Object {
	for _, o := range objects(in.stream, in.namespace, kind) {
		if o.Name == name {
			return o
		}
	}
	return nil
}
