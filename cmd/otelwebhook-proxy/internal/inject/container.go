package inject

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	containerName = "otelwebhook-proxy"
	upstreamArg   = "--upstream=https://127.0.0.1:"
	// imageUser is the user of the proxy's image.
	imageUser = 65532
)

// OwnFlags are the proxy's flags that an injection sets itself.
var OwnFlags = []string{"upstream", "listen", "health-listen", "cert-file", "key-file", "cert-secret"}

func (in *injection) addProxy(policies []policy) error {
	certificate, err := in.findCertificate()
	if err != nil {
		return err
	}
	p, err := in.choosePorts(policies)
	if err != nil {
		return err
	}
	health := func(path string) *core.HTTPGetAction {
		return &core.HTTPGetAction{Path: path, Port: intstr.FromInt32(p.health.ContainerPort)}
	}
	addresses := []string{
		fmt.Sprint(upstreamArg, in.port.ContainerPort),
		fmt.Sprint("--listen=:", p.listen.ContainerPort),
		fmt.Sprint("--health-listen=:", p.health.ContainerPort),
	}
	in.proxy = &core.Container{
		Name:  containerName,
		Image: in.Image,
		Args:  literal(slices.Concat(addresses, certificate.args, in.ProxyArgs)),
		Ports: []core.ContainerPort{p.listen, p.metrics, p.health},
		Env: []core.EnvVar{
			{Name: "OTEL_SERVICE_NAME", Value: in.workload.Name},
			{Name: "OTEL_EXPORTER_PROMETHEUS_PORT", Value: strconv.Itoa(int(p.metrics.ContainerPort))},
		},
		Resources: core.ResourceRequirements{
			Requests: core.ResourceList{core.ResourceCPU: resource.MustParse("50m"), core.ResourceMemory: resource.MustParse("64Mi")},
			Limits:   core.ResourceList{core.ResourceMemory: resource.MustParse("192Mi")},
		},
		VolumeMounts:    append(certificate.mounts, in.tokenMounts()...),
		ReadinessProbe:  &core.Probe{ProbeHandler: core.ProbeHandler{HTTPGet: health("/readyz")}, PeriodSeconds: 2, FailureThreshold: 5},
		Lifecycle:       &core.Lifecycle{PreStop: &core.LifecycleHandler{HTTPGet: health("/prestop")}},
		SecurityContext: in.securityContext(),
	}
	in.podNode().Append("containers", in.proxy)
	in.changed(in.workload, "added %s on port %d, in front of container %s on %d, with %s",
		containerName, p.listen.ContainerPort, in.container.Name, in.port.ContainerPort, strings.Join(certificate.args, " "))
	in.giveUpPortName()
	in.warnOfTheUnseen(p, policies)
	return nil
}

// literal keeps the kubelet from expanding $(NAME) and $$ in arguments.
func literal(args []string) (escaped []string) {
	escaper := strings.NewReplacer("$$", "$$$$", "$(", "$$(")
	for _, arg := range args {
		escaped = append(escaped, escaper.Replace(arg))
	}
	return escaped
}

// securityContext is restricted. It has the webhook's user and group, to read the same files.
func (in *injection) securityContext() *core.SecurityContext {
	webhook := cmp.Or(in.container.SecurityContext, new(core.SecurityContext))
	context := &core.SecurityContext{
		RunAsUser: webhook.RunAsUser, RunAsGroup: webhook.RunAsGroup,
		RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &core.Capabilities{Drop: []core.Capability{"ALL"}},
		SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
	}
	pod := cmp.Or(in.pod.SecurityContext, new(core.PodSecurityContext))
	if user := cmp.Or(webhook.RunAsUser, pod.RunAsUser); user != nil && *user == 0 {
		context.RunAsUser = new(int64(imageUser))
	}
	return context
}

func (in *injection) warnOfTheUnseen(p ports, policies []policy) {
	in.warn("the API server will call the pods on port %d, not %d: open it in any control-plane firewall, and in any network policy that is not in these manifests",
		p.listen.ContainerPort, in.port.ContainerPort)
	if in.pod.HostNetwork {
		in.warn("the pods have hostNetwork, so ports %d, %d and %d must be free on their nodes", p.listen.ContainerPort, p.metrics.ContainerPort, p.health.ContainerPort)
	}
	if in.spec.Strategy.Type == apps.RecreateDeploymentStrategyType {
		in.warn("%s has the strategy Recreate, so the webhook is down during this rollout, as during any", in.workload)
	}
	if len(policies) > 0 {
		in.warn("a NetworkPolicy selects the pods: let your scraper reach port %d", p.metrics.ContainerPort)
	}
	if slices.ContainsFunc(policies, func(p policy) bool {
		return len(p.Egress) > 0 || slices.Contains(p.PolicyTypes, networking.PolicyTypeEgress)
	}) {
		in.warn("a NetworkPolicy limits the pods' egress: the proxy needs to reach the API server")
	}
}

// updateProxy changes the container of an earlier run: its image, and its further arguments
// if any are given. The rest may be the operator's work by now.
func (in *injection) updateProxy() error {
	own := slices.DeleteFunc(slices.Clone(in.proxy.Args), func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		return !slices.Contains(OwnFlags, name)
	})
	upstream, err := strconv.ParseInt(in.proxyArg(upstreamArg), 10, 32)
	if err != nil || len(in.proxy.Ports) < 2 || in.targetPort != intstr.FromString(in.proxy.Ports[0].Name) {
		return fmt.Errorf("%s has an %s that was not injected for this port of %s: start from the manifests without it", in.workload, containerName, in.service)
	}
	for _, arg := range literal([]string{"--cert-file=" + in.CertFile, "--key-file=" + in.KeyFile, "--cert-secret=" + in.CertSecret}) {
		if !strings.HasSuffix(arg, "=") && !slices.Contains(own, arg) {
			return fmt.Errorf("%s has an %s with another certificate: start from the manifests without it", in.workload, containerName)
		}
	}
	in.port = core.ContainerPort{ContainerPort: int32(upstream)}

	node := in.containerNode(in.proxy)
	if in.proxy.Image != in.Image {
		node.Set("image", in.Image)
		in.changed(in.workload, "the proxy's image is now %s", in.Image)
	}
	if args := append(own, literal(in.ProxyArgs)...); len(in.ProxyArgs) > 0 && !slices.Equal(args, in.proxy.Args) {
		node.Set("args", args)
		in.changed(in.workload, "the proxy's further arguments are now %s", strings.Join(in.ProxyArgs, " "))
	}
	return nil
}

// proxyArg returns what follows a prefix among the proxy's arguments.
func (in *injection) proxyArg(prefix string) string {
	for _, arg := range in.proxy.Args {
		if rest, ok := strings.CutPrefix(arg, prefix); ok {
			return rest
		}
	}
	return ""
}
