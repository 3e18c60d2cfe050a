package inject

import (
	"cmp"
	"fmt"
	"slices"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/manifests"
)

// policy is a NetworkPolicy that selects the webhook's pods.
type policy struct {
	*manifests.Object
	networking.NetworkPolicySpec
}

func (in *injection) findPolicies() (policies []policy, err error) {
	for _, o := range objects(in.stream, in.namespace, "NetworkPolicy") {
		p := policy{Object: o}
		if err := o.Get("spec").Decode(&p.NetworkPolicySpec); err != nil {
			return nil, fmt.Errorf("%s: %w", o, err)
		}
		selector, err := metav1.LabelSelectorAsSelector(&p.PodSelector)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o, err)
		}
		if len(p.PolicyTypes) > 0 && !slices.Contains(p.PolicyTypes, networking.PolicyTypeIngress) {
			p.Ingress = nil // They have no effect.
		}
		if selector.Matches(labels.Set(in.spec.Template.Labels)) {
			policies = append(policies, p)
		}
	}
	return policies, nil
}

// admits reports whether a rule lets its callers reach a port.
func admits(rule networking.NetworkPolicyIngressRule, port core.ContainerPort) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networking.NetworkPolicyPort) bool {
		switch {
		case p.Protocol != nil && !isTCP(*p.Protocol):
			return false
		case p.Port == nil:
			return true
		case p.Port.Type == intstr.String:
			return p.Port.StrVal == port.Name
		}
		return p.Port.IntVal <= port.ContainerPort && port.ContainerPort <= *cmp.Or(p.EndPort, &p.Port.IntVal)
	})
}

// admitsStrangers reports whether a port is open to callers that may not reach the webhook.
func (in *injection) admitsStrangers(policies []policy, number int32) bool {
	for _, p := range policies {
		for _, rule := range p.Ingress {
			if admits(rule, core.ContainerPort{ContainerPort: number}) && !admits(rule, in.port) {
				return true
			}
		}
	}
	return false
}

// admitCallers opens the proxy's port in each rule that has the webhook's. A rule that
// has it by name needs no change, since the name has moved.
func (in *injection) admitCallers(policies []policy, listen core.ContainerPort) {
	for _, p := range policies {
		for i, rule := range p.Ingress {
			if admits(rule, in.port) && !admits(rule, listen) {
				p.Get("spec", "ingress").Items()[i].Append("ports", networking.NetworkPolicyPort{
					Protocol: new(core.ProtocolTCP), Port: new(intstr.FromInt32(listen.ContainerPort)),
				})
				in.changed(p.Object, "the callers of port %d may also reach %d", in.port.ContainerPort, listen.ContainerPort)
			}
		}
	}
}
